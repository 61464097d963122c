"""The NUTS transition, written once in the language of `pyxmc.loops.language` for all backends.

It is the multinomial sampler of Betancourt (arXiv:1701.02434), without recursion (Phan et al.,
arXiv:1912.11554), as a state machine that takes one gradient a tick (Dance et al., arXiv:2503.17405).
"""

from pyxmc.inference.nuts.recording import STATISTICS
from pyxmc.inference.nuts.state import Chain, Settings
from pyxmc.inference.nuts.transition import run
from pyxmc.loops.language import Kernel

NUTS = Kernel(
    run,
    Chain,
    Settings,
    len(STATISTICS),
    point="point",
    gradient="point_gradient",
    shared=("weights", "log_scales"),
)
