"""The threads that give chains their turns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from pyxmc.backends.native.machine_code import LoadedCode
from pyxmc.backends.native.seats import Seat


class Workers:
    """Worker k is one thread, which takes a chain for each of `seats[k]`. The first is the calling thread.

    `Crew` and `Teams` differ from it in how a run begins, and in how a turn is taken.
    """

    def __init__(
        self, kernel: LoadedCode, seats: Sequence[Sequence[Seat]], count: int, assistants: int = 0
    ) -> None:
        self.kernel, self.seats, self.count = kernel, seats, count
        self.pool = ThreadPoolExecutor(max(1, count + assistants - 1), "pyxmc")  # it starts threads on demand

    def begin(self, chains: int, ticks: int, pace: Callable[[int], None]) -> Sequence[int]:
        """The chains to queue at the start of a run. If it runs any, it tells `pace` a thread's ticks."""
        return range(chains)

    def share(self, work: Callable[[int], None]) -> None:
        """Call it with each worker's number, on that worker's thread."""
        others = [self.pool.submit(work, worker) for worker in range(1, self.count)]
        work(0)
        for other in others:
            other.result()

    def turn(self, worker: int, chains: list[int], ticks: int) -> list[int]:
        """Advance the chains, and return those that have not finished."""
        seated = list(zip(self.seats[worker], chains, strict=False))
        unfinished = [chain for seat, chain in seated if not self.kernel.call(seat.table(chain), ticks)]
        for seat, _ in seated:
            seat.workspace.raise_failure()
        return unfinished

    def close(self) -> None:
        self.pool.shutdown()
