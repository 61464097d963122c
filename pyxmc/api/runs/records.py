"""A run's state as the records of a checkpoint, and back.

After warm-up the state is a tuning and a position for each chain, which mean the same in every release. The records
of warm-up name the kernel's fields, and a release that does not know them repeats the warm-up.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from pyxmc.api.assembling import assemble_fit
from pyxmc.api.runs.posterior import Posterior
from pyxmc.inference.adaptation.adapted import Adapted, Tuning
from pyxmc.inference.adaptation.choice import rank_capacity
from pyxmc.inference.journal import Entry
from pyxmc.inference.nuts import STATISTICS
from pyxmc.inference.options import Options
from pyxmc.inference.run import Progress, Samples
from pyxmc.inference.sampling import Frontier
from pyxmc.results.checkpoint import DRAWS, Contents, record_of_context
from pyxmc.results.record_file import Record

_WARM_UP_ROWS, _STRETCH, _TUNING, _OPEN_ROWS = "warm-up rows", "warm-up stretch", "tuning", "open rows"
_STATE = "state"


def records_of_entry(entry: Entry, finished: bool) -> list[Record]:
    place = {"stretch": entry.number, "orders": entry.orders, "draws": entry.draws}
    return [
        Record(_WARM_UP_ROWS, {"stretch": entry.number, "first": entry.first_row}, {"rows": entry.rows}),
        Record(_STRETCH if finished else _STATE, place, entry.fields, replaces=not finished),
    ]


def entries_in(records: Sequence[Record]) -> list[Entry]:
    pieces: list[list[np.ndarray]] = []
    states: dict[int, Record] = {}
    for record in records:
        if record.kind == _WARM_UP_ROWS:
            number = record.facts["stretch"]
            earlier = pieces[number] if record.facts["first"] else []
            pieces[number:] = [[*earlier, record.arrays["rows"]]]
        elif "orders" in record.facts:
            states[record.facts["stretch"]] = record
    return [
        Entry(
            k,
            states[k].facts["orders"],
            int(states[k].facts["draws"]),
            0,
            np.concatenate(rows, 1),
            states[k].arrays,
        )
        for k, rows in enumerate(pieces)
    ]


def record_of_model(posterior: Posterior, samples: Samples, superchains: int) -> Record:
    none = {name: values[:, :0] for name, values in zip(posterior.direct, samples.values, strict=False)}
    return record_of_context(assemble_fit(posterior.joint, none, {}, {"superchains": superchains}))


def record_of_tuning(samples: Samples) -> Record:
    adapted = samples.adapted
    assert adapted.tuning is not None
    facts = {"draws": adapted.draws, "metric": adapted.metric, "restarted_chains": adapted.restarted_chains}
    return Record(
        _TUNING, facts | {"device": samples.device, "layout": samples.layout}, adapted.tuning.as_arrays()
    )


def _output_keys(posterior: Posterior) -> list[str]:
    return [f"posterior/{name}" for name in posterior.direct] + ["position"] * bool(posterior.later)


def records_of_progress(posterior: Posterior, progress: Progress, saved: int, final: int) -> Iterator[Record]:
    """For a file that has `saved` draws, of which the first `final` were of stretches that had closed."""
    samples, frontier = progress.samples, progress.frontier
    opened = samples.draws - progress.open_rows.shape[1]
    first = final if opened > final else saved
    arrays = dict(zip(_output_keys(posterior), samples.values, strict=True))
    arrays |= {f"sample_stats/{name}": values for name, values in samples.statistics.items()}
    yield Record(DRAWS, {"first": first}, {key: values[:, first:] for key, values in arrays.items()})
    first = max(saved, opened)
    rows = {"rows": progress.open_rows[:, first - opened :]}
    yield Record(_OPEN_ROWS, {"columns": list(STATISTICS)}, rows, replaces=first == opened)
    facts = {
        "draw": frontier.draw,
        "opened": opened,
        "gradient_evaluations": frontier.gradient_evaluations,
        "seconds": samples.sampling_seconds,
    }
    arrays = {"positions": frontier.positions, "logp": frontier.logp, "last_points": samples.last_points}
    yield Record(_STATE, facts, arrays, replaces=True)


def progress_in(contents: Contents, posterior: Posterior, options: Options) -> Progress | None:
    """None in warm-up. A LookupError or a ValueError if the records do not fit together."""
    last = {record.kind: record for record in contents.others}
    if _TUNING not in last:
        return None
    joint, chains, tuned, state = posterior.joint, options.chains, last[_TUNING], last[_STATE]
    adapted, count = _adapted_in(tuned, joint.dim, options), contents.draws["sample_stats/lp"].shape[1]
    frontier = Frontier(
        int(state.facts["draw"]),
        state.arrays["positions"].reshape(chains, joint.dim),
        state.arrays["logp"].reshape(chains),
        int(state.facts["gradient_evaluations"]),
    )
    if frontier.draw != adapted.draws + count * options.thin or count > options.kept:
        raise ValueError(f"{count} draws do not end at draw {frontier.draw}")
    nodes = [joint.outputs[name] for name in posterior.direct] + [joint.position]
    outputs = zip(_output_keys(posterior), nodes, strict=False)
    samples = Samples(
        [contents.draws[key].reshape(chains, count, *node.shape) for key, node in outputs],
        {name: contents.draws[f"sample_stats/{name}"].reshape(chains, count) for name in STATISTICS},
        adapted,
        state.arrays["last_points"].reshape(-1, joint.dim),
        str(tuned.facts["device"]),
        str(tuned.facts["layout"]),
        frontier.gradient_evaluations,
        compile_seconds=0.0,
        sampling_seconds=float(state.facts["seconds"]),
    )
    # These serve only to round the Deterministics as an unbroken run does, so the run can do without them.
    none = np.zeros((chains, 0, len(STATISTICS) + joint.dim))
    known = (x for x in contents.others if x.kind == _OPEN_ROWS and x.facts["columns"] == list(STATISTICS))
    rows = np.concatenate([none, *(record.arrays["rows"] for record in known)], 1)
    return Progress(
        samples, frontier, rows if rows.shape[1] == count - state.facts["opened"] <= count else none
    )


def _adapted_in(record: Record, dim: int, options: Options) -> Adapted:
    tuning, draws = Tuning.from_arrays(record.arrays, dim, options.chains), int(record.facts["draws"])
    if draws < 0 or tuning.metric.rank > rank_capacity(options.metric, dim):
        raise ValueError(f"warm-up took {draws} draws and found {tuning.metric.rank} directions")
    return Adapted(draws, str(record.facts["metric"]), int(record.facts["restarted_chains"]), tuning)
