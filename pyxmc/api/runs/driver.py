"""One call of `sample` or `stream`, from its arguments to its fits."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Self

from pyxmc.api.progress import ProgressBar
from pyxmc.api.runs.interrupts import Interrupt
from pyxmc.api.runs.posterior import Posterior
from pyxmc.api.runs.request import Request
from pyxmc.api.runs.starts import find_starts
from pyxmc.backends import Backend, get_backend
from pyxmc.backends.forecast import Workload
from pyxmc.errors import DeviceLostError, PyxmcError, WorkerLostError
from pyxmc.inference.blas import one_blas_thread
from pyxmc.inference.exact import without_parameters
from pyxmc.inference.memory import require_room_for_chains
from pyxmc.inference.run import Run, Samples, Source
from pyxmc.inference.runner import Stopped
from pyxmc.inference.sampling import LocalChains, share_memory
from pyxmc.modelling import Model
from pyxmc.modelling.blame import warn
from pyxmc.results import warn_of_problems
from pyxmc.results.tree import importing_xarray

if TYPE_CHECKING:
    import xarray as xr

    from pyxmc.api.runs.checkpoints import Checkpoint

_SECONDS_BEFORE_IMPORTS = 1.0  # after which a run prepares for Ctrl-C, whose fit must not wait for xarray


class Driver:
    """It checks a request and runs nothing. Under `with`, call `advance` until it is `over`."""

    def __init__(self, request: Request, streams: bool = False) -> None:
        self._request, self.options = request, request.options()
        self._paced = streams or request.checkpoint is not None or request.executor is not None
        self._checkpoint: Checkpoint | None = None
        self._run: Run | None = None
        self._bar: ProgressBar | None = None
        self._interrupt, self._stack = Interrupt(), ExitStack()
        self._imports_due = time.monotonic() + _SECONDS_BEFORE_IMPORTS
        self.over = False
        if request.checkpoint is not None:
            from pyxmc.api.runs import checkpoints

            self._checkpoint = checkpoints.Checkpoint(request.checkpoint)
            if request.seed is None and self._checkpoint.seed is not None:
                self.options = replace(self.options, seed=self._checkpoint.seed)
        with one_blas_thread():
            if isinstance(request.model, Model):
                require_room_for_chains(_continuous_sizes(request.model), self.options.chains)
            self._posterior = Posterior(request.model, request.rewrites, request.var_names)
            starts = find_starts(self._posterior, request.init, self.options, lambda: self._backend)
        self._target = self._posterior.target(starts)
        self._shares = share_memory(self._target, self.options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._stack:
            if error is None or isinstance(error, GeneratorExit):  # any other may have struck inside a piece
                self._save()
            if self._checkpoint is not None:
                self._checkpoint.close(refused=isinstance(error, PyxmcError))
            self._close_bar()

    def advance(self, draws: int | None = None, seconds: float = math.inf) -> xr.DataTree:
        """The fit after so many more draws of each chain, or after so long. By default, at the end."""
        with one_blas_thread(), ExitStack() as holding:
            try:
                samples = self._samples(draws, seconds, holding)
            except Stopped:
                samples = self._samples_so_far()
            except (DeviceLostError, WorkerLostError) as error:
                if self._run is not None and self._run.draws:
                    self._save()
                    error.fit = self._fit(self._run.samples())
                    error.add_note(f"This error's `fit` has the first {self._run.draws} draws of each chain.")
                raise
            self.over = samples.draws == self.options.kept or self._interrupt.arrived
            if self.over:
                self._save()
                self._close_bar()
                self._stack.close()
            fit = self._fit(samples, checked=self.over and not self._interrupt.arrived)
        if self._interrupt.arrived:
            self.over = True
            self._warn_of_interrupt(fit, samples)
        return fit

    @cached_property
    def _backend(self) -> Backend:
        options, posterior = self.options, self._posterior
        work = Workload(posterior.function, posterior.operations, options.chains, options.draws, options.tune)
        return get_backend(self._request.backend, self._request.device, work if posterior.joint.dim else None)

    @property
    def _backend_name(self) -> str:
        """Workers may have a GPU that this machine lacks."""
        is_remote_gpu = self._request.executor is not None and self._request.named_backend == "vulkan"
        return "vulkan" if is_remote_gpu else self._backend.name

    @property
    def _host(self) -> Backend:
        """One that evaluates the density here with nothing more to compile."""
        is_loaded = self._request.executor is None and self._backend.name == "native"
        return self._backend if is_loaded else get_backend("numpy")

    def _samples(self, draws: int | None, seconds: float, holding: ExitStack) -> Samples:
        """Ctrl-C is held back from when the chains are compiled until `holding` ends."""
        if self._run is None and self._checkpoint is not None:
            init, superchains = self._request.init, self._target.starts.superchains
            self._checkpoint.open(self._posterior, self.options, self._backend_name, init, superchains)
        if not self._posterior.joint.dim:
            return without_parameters(self._target, self._backend, self.options)
        with importing_xarray(not self._paced and self._backend.name == "native" and self.options.cores > 1):
            new, kept = self._run is None, self.options.kept
            run = self._run = self._run or self._new_run()
            holding.enter_context(self._interrupt.held_back())
            if new and self._checkpoint is not None:
                self._checkpoint.start(run)
            elif new:
                run.warm_up()
            goal, deadline = min(kept, run.draws + (draws or kept)), time.monotonic() + seconds
            while run.draws < goal:
                run.advance(goal - run.draws)
                if self._checkpoint is not None and self._checkpoint.is_due():
                    self._save()
                if time.monotonic() > deadline:
                    break
            return run.samples()

    def _new_run(self) -> Run:
        options = self.options
        if self._request.progress:
            self._bar = ProgressBar(options.draws, options.tune, options.chains)
        run = Run(self._target, options, self._shares, self._chains(), self._paced)
        return self._stack.enter_context(closing(run))

    def _chains(self) -> Source:
        request, rows = self._request, self._shares.trace_rows
        if request.executor is None:
            return LocalChains(self._target, self._backend, self.options, rows, self._listen)
        from pyxmc.api.runs.remote import RemoteChains
        from pyxmc.api.runs.tasks import Job
        from pyxmc.api.runs.workers import Workers

        backend = request.backend if isinstance(request.backend, Backend) else self._backend_name
        options, starts = self.options, self._target.starts
        job = Job(
            request.model, request.rewrites, starts, options, rows, request.cores, backend, request.device
        )
        return RemoteChains(Workers(request.executor), job, self._listen)

    def _listen(self, warming_up: bool, count_draws: Callable[[], float]) -> None:
        if self._interrupt.arrived:
            raise Stopped
        if self._bar is not None:
            self._bar(warming_up, count_draws)
        if time.monotonic() > self._imports_due:
            self._imports_due = math.inf
            self._stack.enter_context(importing_xarray(True))

    def _save(self) -> None:
        if self._checkpoint is not None and self._run is not None:
            self._checkpoint.save(self._run)

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close(finished=self._run is not None and self._run.finished)
            self._bar = None

    def _samples_so_far(self) -> Samples:
        if self._run is not None and self._run.draws:
            return self._run.samples()
        self._save()
        raise KeyboardInterrupt(f"No draws had been kept yet, so there is no fit.{self._way_on}") from None

    def _fit(self, samples: Samples, checked: bool = False) -> xr.DataTree:
        options, posterior = self.options, self._posterior
        if not self.over:  # it shares its memory with the fits to come
            for values in (*samples.values, *samples.statistics.values()):
                values.flags.writeable = False
        draws = posterior.draws(samples, options.seed)
        superchains = self._target.starts.superchains
        if checked:
            if self._backend_name == "vulkan":
                posterior.check_against_numpy(samples)
            posterior.check(draws, samples, superchains, self._shares.threads, self._host)
        attrs: dict[str, str | int] = {
            "backend": self._backend_name,
            "sampler": options.sampler,
            "seed": options.seed,
        }
        return posterior.fit(draws, samples, attrs | {"chains": options.chains, "superchains": superchains})

    def _warn_of_interrupt(self, fit: xr.DataTree, samples: Samples) -> None:
        fit.attrs["interrupted"] = 1
        warn(
            f"Sampling was interrupted. The fit has {samples.draws} of the {self.options.kept} draws of each chain. "
            f"Call px.diagnose(fit) to check that the chains agree.{self._way_on}"
        )
        warn_of_problems({}, samples.statistics)

    @property
    def _way_on(self) -> str:
        return " The same call will go on from the checkpoint." * (self._checkpoint is not None)


def _continuous_sizes(model: Model) -> dict[str, int]:
    variables = model.trace.variables.values()
    return {x.name: x.node.size for x in variables if not x.outcome and not x.support.discrete}
