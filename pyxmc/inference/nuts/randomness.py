"""Random numbers as a function of the seed, the chain and the place in the run.

The generator is Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011).
"""

import math
from typing import Any

import numpy as np

from pyxmc.inference.nuts.state import Chain, Settings
from pyxmc.loops.language import multiply_high, positions, to_float, word

# What a number is for. Each purpose has counters of its own.
MOMENTUM = 0
TRAJECTORY = 1
LEAF = 2

_TWO_TO_MINUS_52 = 2.0**-52
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(11)))


def philox(a: Any, b: Any, c: Any, d: Any, key_low: Any, key_high: Any) -> tuple[Any, Any, Any, Any]:
    for _ in range(10):
        a, b, c, d = (
            multiply_high(c, 0xCD9E8D57) ^ b ^ key_low,
            word(c * 0xCD9E8D57),
            multiply_high(a, 0xD2511F53) ^ d ^ key_high,
            word(a * 0xD2511F53),
        )
        key_low, key_high = word(key_low + 0x9E3779B9), word(key_high + 0xBB67AE85)
    return a, b, c, d


def random_words(chain: Chain, settings: Settings, purpose: int, counter: Any) -> tuple[Any, Any, Any, Any]:
    return philox(
        word(counter),
        word(purpose),
        word(chain.draw),
        word(chain.number),
        settings.key_low,
        settings.key_high,
    )


def uniform(high: Any, low: Any) -> Any:
    """A number strictly between 0 and 1, from 52 bits of two words."""
    return (to_float(high >> 6) * (1 << 26) + to_float(low >> 6) + 0.5) * _TWO_TO_MINUS_52


def standard_normals(chain: Chain, settings: Settings) -> np.ndarray:
    """One for each dimension, by Box and Muller. Half a turn of the sine has the law of a whole one."""
    a, b, c, d = random_words(chain, settings, MOMENTUM, positions(chain.momentum))
    angle = math.pi * (uniform(c, d) - 0.5)
    squared = angle * angle
    series = 0.0
    for k in range(11):  # Taylor's series, whose next term is below 2e-18
        series = series * squared + _SINE[k]
    return np.sqrt(-2.0 * np.log(uniform(a, b))) * angle * series
