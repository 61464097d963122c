"""Advancing chains by stretches of draws, between which the host may look at them and change them."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

from pyxmc.backends import Chains
from pyxmc.inference.nuts.state import EVALUATE

# Told whether the chains are warming up, and given a function that counts their mean draws in that phase.
type Listener = Callable[[bool, Callable[[], float]], None]
type Rescue = Callable[[np.ndarray], None]

_SECONDS_BETWEEN_RESCUES = 5.0


class Stopped(KeyboardInterrupt):
    """What a listener raises to end the run. The chains are at rest then, so their draws can be read."""


class Runner:
    def __init__(self, chains: Chains, trace_rows: int, listener: Listener | None = None) -> None:
        self.chains = chains
        self.trace_rows = trace_rows
        self.draw = 0
        self._listener = listener
        self._warming_up, self._phase_start = True, 0

    def evaluate_at(self, positions: np.ndarray) -> None:
        """Put the chains somewhere, and find the density and gradient there."""
        self.move_to(positions)
        self.advance(0, thin=1, warming_up=True)

    def move_to(self, positions: np.ndarray) -> None:
        self.chains.write(position=positions, phase=EVALUATE)

    def advance(self, draws: int, thin: int, warming_up: bool, rescue: Rescue | None = None) -> np.ndarray:
        """Make some draws, and return the rows that they left in the trace.

        `rescue` is given the rows that all chains have so far: if the run is stopped, and now and then if the
        chains' device can be lost.
        """
        rows = draws // thin * (2 if warming_up else 1)
        assert rows <= self.trace_rows
        if warming_up != self._warming_up:
            self._warming_up, self._phase_start = warming_up, self.draw
        self.chains.configure(
            first_draw=self.draw, until_draw=self.draw + draws, thin=thin, warming_up=warming_up
        )
        finished, rescued_at = False, time.monotonic()
        can_be_lost = getattr(self.chains, "can_be_lost", False)
        while not finished:
            finished = self.chains.run()
            due = can_be_lost and not finished and time.monotonic() - rescued_at >= _SECONDS_BETWEEN_RESCUES
            if rescue and due:
                rescue(self._rows_so_far(thin))
                rescued_at = time.monotonic()
            try:
                if self._listener is not None:
                    self._listener(warming_up, self._mean_draws)
            except Stopped:
                if rescue:
                    rescue(self._rows_so_far(thin))
                raise
        self.draw += draws
        return self.chains.trace(rows)

    def resume_at(self, positions: np.ndarray, draw: int, warm_up_draws: int) -> None:
        """Put the chains where they stood before this draw of the sampling phase."""
        self.draw, self._warming_up, self._phase_start = draw, False, warm_up_draws
        self.chains.write(draw=draw)
        self.move_to(positions)
        self.advance(0, thin=1, warming_up=False)

    def _mean_draws(self) -> float:
        return float(self.chains.read("draw").mean()) - self._phase_start

    def _rows_so_far(self, thin: int) -> np.ndarray:
        return self.chains.trace((int(self.chains.read("draw").min()) - self.draw) // thin)
