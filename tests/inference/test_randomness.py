from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from pyxmc.inference.nuts import randomness
from tests.inference import oracle

# Counter, key and result of Philox4x32-10, from the known-answer vectors of Random123 (Salmon et al., 2011).
KNOWN_ANSWERS = [
    ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
    ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    (
        (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
        (0xA4093822, 0x299F31D0),
        (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
]


@pytest.mark.parametrize(("counter", "key", "expected"), KNOWN_ANSWERS)
def test_philox_gives_its_published_answers(counter, key, expected):
    assert randomness.philox(*counter, *key) == expected
    assert oracle.philox(counter, key) == expected
    in_arrays = randomness.philox(*(np.array([word]) for word in counter), *key)
    assert tuple(int(word[0]) for word in in_arrays) == expected


def test_a_uniform_number_is_never_zero_or_one():
    assert randomness.uniform(0, 0) == 1 - randomness.uniform(0xFFFFFFFF, 0xFFFFFFFF) > 0


def momenta(count, seed=1, number=0, draw=0):
    chain = SimpleNamespace(momentum=np.zeros(count), number=number, draw=draw)
    return randomness.standard_normals(chain, SimpleNamespace(key_low=seed % 2**32, key_high=seed >> 32))


def test_momenta_are_standard_normal():
    count = 10**6
    x = momenta(count)
    assert stats.kstest(x, "norm").pvalue > 1e-4
    for power, mean, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
        assert abs(np.mean(x**power) - mean) < 4 * np.sqrt(variance / count)


def test_momenta_are_uncorrelated_across_dimensions_draws_chains_and_seeds():
    count = 10**5
    changes = [{}, {"draw": 1}, {"number": 1}, {"seed": 2}, {"seed": 1 + 2**32}]
    rows = np.array([momenta(count + 1)[1:], *(momenta(count, **change) for change in changes)])
    for values in (rows, rows**2):
        assert np.abs(np.corrcoef(values) - np.eye(len(rows))).max() < 4.5 / np.sqrt(count)
