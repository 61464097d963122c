"""Running posteriors in another process, so that a crash in generated code or a driver fails only one."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection

from posteriordb_runner.checking import Outcome


def run_isolated(task: Callable[[str], Outcome], names: Sequence[str]) -> Iterator[Outcome]:
    """Yield ``task(name)`` for each name. One worker serves all, and is replaced if it dies."""
    # GPU drivers and LLVM do not survive a fork.
    context = multiprocessing.get_context("spawn")
    waiting = list(names)
    while waiting:
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=_work, args=(task, waiting, sender), daemon=True)
        worker.start()
        sender.close()
        try:
            while waiting:
                yield receiver.recv()
                waiting.pop(0)
            worker.join(timeout=10)
        except (EOFError, OSError):
            worker.join()
            yield Outcome(waiting.pop(0), error=f"its process crashed with exit code {worker.exitcode}")
        finally:
            worker.kill()
            worker.join()
            receiver.close()


def _work(task: Callable[[str], Outcome], names: Sequence[str], results: Connection) -> None:
    try:
        for name in names:
            results.send(task(name))
    except KeyboardInterrupt:
        # Ctrl-C reaches the parent too, which reports it.
        return
