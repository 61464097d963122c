"""Outcomes as a table for the terminal, as Markdown and as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

import pyxmc as px
from posteriordb_runner.checking import Outcome, Settings

HEADINGS = (
    "posterior",
    "result",
    "against",
    "worst z",
    "where",
    "R-hat",
    "ESS",
    "divergences",
    "draws",
    "seconds",
)
_ALIGNMENTS = "<<<><>>>>>"
_WIDTHS = (6, 7, 7, 18, 6, 7, 11, 7, 7)


def cells(outcome: Outcome) -> tuple[str, ...]:
    """An outcome's entry under each of `HEADINGS`."""
    verdict = outcome.verdict
    if verdict is None:
        return (outcome.name, "ERROR", *[""] * (len(HEADINGS) - 2))
    z, where = verdict.worst
    return (
        outcome.name,
        "pass" if outcome.passed else "FAIL",
        verdict.against,
        f"{z:.2f}",
        where,
        f"{verdict.rhat:.4f}",
        f"{verdict.ess:.0f}",
        str(verdict.divergences),
        str(verdict.draws),
        f"{outcome.seconds:.2f}",
    )


def text_row(row: Sequence[str], name_width: int) -> str:
    """A line of the terminal's table. Widths are fixed, so that it can be printed as soon as it is known."""
    columns = zip(row, _ALIGNMENTS, (name_width, *_WIDTHS), strict=True)
    return "  ".join(f"{cell:{alignment}{width}}" for cell, alignment, width in columns).rstrip()


def to_markdown(outcomes: Sequence[Outcome]) -> str:
    """The table, for a page of the manual."""
    rule = ["---:" if alignment == ">" else "---" for alignment in _ALIGNMENTS]
    return "".join(f"| {' | '.join(row)} |\n" for row in (HEADINGS, rule, *map(cells, outcomes)))


def to_json(outcomes: Sequence[Outcome], settings: Settings, planned: int) -> str:
    """Every figure. A run that has not finished its `planned` posteriors has not passed."""
    document = {
        "version": px.__version__,
        "settings": asdict(settings),
        "passed": len(outcomes) == planned and all(outcome.passed for outcome in outcomes),
        "posteriors": [_record(outcome) for outcome in outcomes],
    }
    return json.dumps(_plain(document), indent=2, allow_nan=False) + "\n"


def _record(outcome: Outcome) -> dict[str, Any]:
    record: dict[str, Any] = {"name": outcome.name, "passed": outcome.passed, "failures": outcome.failures}
    verdict = outcome.verdict
    if verdict is None:
        return record | {"traceback": outcome.traceback}
    return record | {
        "against": verdict.against,
        "worst_z": verdict.worst[0],
        "worst_at": verdict.worst[1],
        "rhat": verdict.rhat,
        "ess": verdict.ess,
        "divergences": verdict.divergences,
        "draws": verdict.draws,
        "seconds": outcome.seconds,
        "attempts": outcome.attempts,
        "target_accept": outcome.target_accept,
        "attrs": outcome.attrs,
        "scalars": {name: asdict(scalar) for name, scalar in verdict.scalars.items()},
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN, no infinity and no NumPy scalars."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
