"""Where the time of one call of `px.sample` goes."""

import pkgutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from pyxmc.backends import Backend, ChainPlan

_STEPS = {
    "pyxmc.api.runs.posterior.joint_density": "tracing",
    "pyxmc.api.runs.driver.Driver._samples": "sampling",
    "pyxmc.inference.sampling._warm_up": "warm-up",
    "pyxmc.inference.collecting.Collector.store": "constraining",
    "pyxmc.inference.collecting.Collector.wait": "constraining",
    "pyxmc.api.runs.posterior.warn_of_problems": "checks",
    "pyxmc.api.assembling.build_tree": "tree",
}
_TRANSFERS = ("read", "write", "trace", "configure")


class Profile:
    """Seconds of the calling thread by step. A step's time leaves out that of the steps inside it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._stack, self._since, self._thread = ["other"], 0.0, threading.get_ident()

    @contextmanager
    def recording(self, backend: Backend) -> Iterator[None]:
        start = backend.start

        def timed_start(plan: ChainPlan) -> Any:
            chains = self._timed(start, "loading code and data")(plan)
            methods = {"run": "{} device", "close": "closing"} | dict.fromkeys(_TRANSFERS, "{} transfers")
            for method, step in methods.items():
                setattr(chains, method, self._timed(getattr(chains, method), step))
            return chains

        with ExitStack() as patches:
            for path, step in _STEPS.items():
                patches.enter_context(mock.patch(path, self._timed(pkgutil.resolve_name(path), step)))
            patches.enter_context(mock.patch.object(backend, "start", timed_start))
            self._since = time.perf_counter()
            yield
            self._charge()

    def _charge(self) -> None:
        now = time.perf_counter()
        self.seconds[self._stack[-1]] += now - self._since
        self._since = now

    def _timed(self, function: Callable[..., Any], step: str) -> Callable[..., Any]:
        """`{}` in the step's name stands for the step round it."""

        def timed(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != self._thread:
                return function(*args, **kwargs)
            self._charge()
            self._stack.append(step.format(self._stack[-1]))
            try:
                return function(*args, **kwargs)
            finally:
                self._charge()
                self._stack.pop()

        return timed
