"""Sampling one posterior and putting it through the gate."""

import math
import time
import traceback
import warnings
from dataclasses import dataclass, field
from typing import Any

import pyxmc as px
from posteriordb_runner.catalogue import build, find
from posteriordb_runner.database import Folder, locate, read_reference
from posteriordb_runner.gate import MIN_ESS, Verdict, judge, judge_by_summary

TOTAL_DRAWS = 10_000
# Shorter chains have an R-hat above the limit even when they are right.
MIN_DRAWS_PER_CHAIN = 1000
MAX_GROWTH = 16
DEFAULT_TARGET_ACCEPT = 0.8


@dataclass(frozen=True)
class Settings:
    """What is passed to `px.sample`. `draws` is the first attempt's, and None leaves a choice to us."""

    backend: str | None = None
    seed: int = 1
    chains: int = 4
    draws: int | None = None
    metric: str = "auto"
    target_accept: float | None = None
    layout: str | None = None
    device: str | int | None = None


@dataclass(frozen=True)
class Outcome:
    """The last attempt on a posterior, or the error that ended it. `seconds` is the time in `px.sample`."""

    name: str
    verdict: Verdict | None = None
    seconds: float = math.nan
    attempts: int = 0
    target_accept: float | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    traceback: str | None = None

    @property
    def failures(self) -> list[str]:
        """Why it did not pass."""
        return self.verdict.failures if self.verdict else [self.error or "it was not sampled"]

    @property
    def passed(self) -> bool:
        """Whether it was sampled and passed the gate."""
        return not self.failures


def check(name: str, db: Folder | None = None, settings: Settings | None = None) -> Outcome:
    """Sample a posterior and judge the draws. An exception becomes a failed outcome.

    Only a bulk ESS under the gate's floor earns another attempt, with the same seed and longer chains.

    Examples
    --------
    >>> import posteriordb_runner
    >>> posteriordb_runner.check("sim_trials-binomial_rates", posteriordb_runner.EMBEDDED).passed
    True
    """
    try:
        return _sample_and_judge(name, db, settings or Settings())
    except Exception as error:
        return Outcome(name, error=f"{type(error).__name__}: {error}", traceback=traceback.format_exc())


def _sample_and_judge(name: str, db: Folder | None, settings: Settings) -> Outcome:
    folder = locate(db)
    reference = read_reference(find(name, folder), folder)
    model = build(name, folder)
    target_accept = settings.target_accept
    if target_accept is None and (reference.adapt_delta or 0) > DEFAULT_TARGET_ACCEPT:
        target_accept = reference.adapt_delta
    draws = settings.draws or max(math.ceil(TOTAL_DRAWS / settings.chains), MIN_DRAWS_PER_CHAIN)
    limit, attempts = MAX_GROWTH * draws, 0
    while True:
        attempts += 1
        start = time.perf_counter()
        with warnings.catch_warnings():
            # The gate reports the same problems, by stricter rules.
            warnings.simplefilter("ignore", px.ConvergenceWarning)
            fit = px.sample(
                model,
                draws,
                chains=settings.chains,
                seed=settings.seed,
                backend=settings.backend,
                metric=settings.metric,
                target_accept=target_accept,
                layout=settings.layout,
                device=settings.device,
                progress=False,
            )
        if fit.attrs.get("interrupted"):  # Ctrl-C is meant for the whole run, and not for one posterior.
            raise KeyboardInterrupt
        seconds = time.perf_counter() - start
        posterior = {str(key): variable.values for key, variable in fit["posterior"].data_vars.items()}
        diverging = fit["sample_stats"].dataset["diverging"].values
        if reference.draws:
            verdict = judge(posterior, reference.draws, diverging)
        else:
            verdict = judge_by_summary(posterior, reference.summaries, diverging)
        growth = MIN_ESS / verdict.ess
        # Stuck chains would only waste the longest run, so give up on an ESS that is out of its reach.
        if verdict.unusable or growth <= 1 or draws == limit or growth * draws > 2 * limit:
            return Outcome(
                name,
                verdict,
                seconds,
                attempts,
                target_accept,
                {str(key): value for key, value in fit.attrs.items()},
            )
        draws = min(draws * math.ceil(1.5 * growth), limit)
