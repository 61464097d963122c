"""A device is simulated, so that no test depends on a clock."""

import numpy as np

from pyxmc.backends.vulkan.pacing import FusedPace, StagedPace


def dispatch_seconds(pace, needed, at_once, seconds_a_tick):
    """Run a stretch in which each chain needs so many ticks, on a device that holds `at_once` chains."""
    left, times = needed.copy(), []
    while left.any():
        done = np.minimum(left, pace.ticks)
        left -= done
        times.append(1e-4 + seconds_a_tick * max(done.max(), done.sum() / at_once))
        pace.took(times[-1], running=(left > 0).mean())
    return times


def test_the_pace_of_a_last_slow_chain_does_not_carry_over_to_all_chains():
    pace, straggler = FusedPace(), np.r_[np.full(49_999, 300), 50_000]
    dispatch_seconds(pace, straggler, 500, 1e-5)
    assert max(dispatch_seconds(pace, np.full(50_000, 20_000), 500, 1e-5)) < 0.25


def test_a_later_stretch_like_the_last_takes_one_dispatch():
    pace, needed = FusedPace(), np.arange(400, 500)
    assert len(dispatch_seconds(pace, needed, 500, 1e-5)) > 1
    assert len(dispatch_seconds(pace, needed, 500, 1e-5)) == 1


def test_a_halved_pace_never_grows_back():
    pace = FusedPace()
    pace.took(1e-3, running=1.0)
    pace.halve()
    pace.took(1e-3, running=1.0)
    assert pace.ticks == 4


def test_stages_take_few_lengths_and_shorten_a_slow_submission():
    pace, lengths = StagedPace(100), []
    for seconds, finished in [*[(1e-3, False)] * 4, (0.3, False), (1e-3, True)]:
        pace.took(seconds, finished)
        lengths.append(pace.ticks)
    assert lengths == [4, 16, 64, 64, 16, 1]
