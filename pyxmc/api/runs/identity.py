"""What tells one run from another, in terms that do not change when pyxmc does.

Settings, shapes and data are compared exactly. The model's code is compared by what it computes at two points: each
term of the density and each kept variable. Only on the installation that wrote the checkpoint are the constants of
their graphs compared too, which catches a change too small to show in a sum, or a threshold that neither point meets.
"""

from __future__ import annotations

import hashlib
import json
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from pyxmc import graph
from pyxmc.api.runs.adaptation import parameters_of
from pyxmc.api.runs.posterior import Posterior
from pyxmc.api.runs.request import Init
from pyxmc.api.runs.starts import is_fit
from pyxmc.backends.source_files import PACKAGE_DIRECTORY, fingerprint
from pyxmc.errors import DataError
from pyxmc.graph.leaves import DATA, LITERAL
from pyxmc.inference.options import Options
from pyxmc.modelling.evaluation import evaluate_at
from pyxmc.results.checkpoint import RUN, labels_as_facts
from pyxmc.results.record_file import Record
from pyxmc.version import __version__

_SETTINGS = (
    "draws",
    "tune",
    "chains",
    "seed",
    "sampler",
    "n_steps",
    "metric",
    "max_treedepth",
    "thin",
    "layout",
    "target_accept",
)
_POINTS = 2
_TOLERANCE = 1e-9  # of the sum of magnitudes
_BLOCK = 2**20  # elements


def describe_run(
    posterior: Posterior, options: Options, backend: str, init: Init, points: np.ndarray | None
) -> Record:
    """`points` are those of the description that this one will be compared with."""
    joint = posterior.joint
    if points is None or (points.shape, points.dtype) != ((_POINTS, joint.dim), float):
        offsets = np.random.default_rng(0).uniform(-0.5, 0.5, (_POINTS, joint.dim))
        points = joint.start + np.where(joint.jitter > 0, joint.jitter, 0.01) * offsets
    settings = {name: getattr(options, name) for name in _SETTINGS} | {
        "backend": backend,
        "rewrites": posterior.rewrites,
        "var_names": posterior.names,
    }
    used = {dim for name in posterior.direct for dim in joint.dims[name]}
    facts = {
        "release": __version__,
        "settings": settings,
        "init": _describe_init(init, [name for name, _ in parameters_of(joint)]),
        "parameters": [(p.unknown.name, p.unknown.node.shape) for p in joint.layout.parameters],
        "dims": {name: joint.dims[name] for name in posterior.direct},
        "coords": labels_as_facts({dim: labels for dim, labels in joint.coords.items() if dim in used}),
        "data": dict(_data(posterior)),
        "installation": _installation(),
        "constants": _constants(joint.logp),
        "constants of values": {name: _constants(joint.outputs[name]) for name in posterior.direct},
    }
    return Record(RUN, json.loads(json.dumps(facts)), {"points": points} | _probes(posterior, points))


def differences(saved: Record, new: Record) -> list[str]:
    """In words. A difference in the data explains one in the density, which then goes unmentioned."""
    old, now = saved.facts, new.facts
    found = [
        f"{name} is {now['settings'][name]!r}, and was {value!r}"
        for name, value in old["settings"].items()
        if now["settings"][name] != value
    ]
    if old["init"] != now["init"]:
        found.append("init differs")
    if old["parameters"] != now["parameters"]:
        shown = (", ".join(f"{name}{shape or ''}" for name, shape in x["parameters"]) for x in (now, old))
        return [*found, "the parameters are {}, and were {}".format(*shown)]
    model = [f"the values of {name} differ" for name in _changed(old["data"], now["data"])]
    model += [f"the labels of {dim!r} differ" for dim in _changed(old["coords"], now["coords"])]
    model = model or list(_changed_probes(saved.arrays, new.arrays))
    if not model and old["installation"] == now["installation"]:
        values = _changed(old["constants of values"], now["constants of values"])
        model = [f"some number in the formula of {name!r} differs" for name in values]
        if old["constants"] != now["constants"]:
            model = ["some number in the model or its data differs"]
    return found + model


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in old if name in new and json.dumps(old[name]) != json.dumps(new[name])]


def _changed_probes(old: Mapping[str, np.ndarray], new: Mapping[str, np.ndarray]) -> Iterator[str]:
    for key in {**old, **new}:
        kind, _, name = key.partition("/")
        if kind == "density" and (key not in old or key not in new):
            yield f"the term {name!r} is {'new' if key in new else 'gone'}"
        elif name and key in old and key in new:
            (sums, magnitudes), (others, _) = old[key], new[key]
            if not np.allclose(others, sums, 0, _TOLERANCE * magnitudes + 1e-300):
                yield f"the {kind} of {name!r} differs"


def _probes(posterior: Posterior, points: np.ndarray) -> dict[str, np.ndarray]:
    """For each term and variable, a sum of its finite elements and one of their magnitudes, at each point."""
    joint = posterior.joint
    nodes = {
        "density/" + ", ".join(sorted(term.source.name for term in summand.terms)): summand.total
        for summand in joint.layout.summands
    }
    kept = (*(name for name, _ in parameters_of(joint)), *posterior.direct)
    nodes |= {f"value/{name}": joint.outputs[name] for name in kept if name in joint.outputs}
    probes = {key: np.empty((2, len(points))) for key in nodes}
    for k, point in enumerate(points):
        for key, value in zip(nodes, evaluate_at(list(nodes.values()), {joint.position: point}), strict=True):
            # Weights make the order of the elements count.
            terms = np.where(np.abs(value) < 1e250, value, 0.0).ravel() * np.linspace(1, 2, value.size)
            probes[key][:, k] = terms.sum(), np.abs(terms).sum() + key.startswith("density")
    return probes


def _data(posterior: Posterior) -> Iterator[tuple[str, str]]:
    joint, call = posterior.joint, posterior.model.call
    for name, values in (joint.observed_data | joint.constant_data).items():
        yield repr(name), _digest([values])
    for name, value in call.named_arguments().items() if call else ():
        with suppress(DataError):  # labels and other objects show in the density
            yield f"the argument {name!r}", _digest([graph.as_array(value)])


def _describe_init(init: Init, parameters: list[str]) -> Any:
    if is_fit(init):
        draws = init.children["posterior"].dataset if parameters else {}
        return _digest(draws[name].values for name in parameters if name in draws)
    if isinstance(init, Mapping):
        return {name: _digest([graph.as_array(value)]) for name, value in init.items()}
    return [_describe_init(values, parameters) for values in init] if isinstance(init, list | tuple) else init


def _digest(arrays: Iterable[np.ndarray]) -> str:
    """Of their shapes and their values as f64, whatever their types and layouts."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        rows = np.atleast_1d(array)
        step = max(1, _BLOCK * len(rows) // max(1, rows.size))
        for first in range(0, len(rows), step):
            block = rows[first : first + step].astype("<f8")
            digest.update(np.where(np.isnan(block), np.nan, block).tobytes())
    return digest.hexdigest()


def _constants(root: graph.Node) -> str:
    """Of the set of data and literals, in loop bodies too."""
    found, waiting = set(), [[root]]
    while waiting:
        for node in graph.topological_order(waiting.pop()):
            if node.op in (DATA, LITERAL):
                found.add(_digest([np.asarray(node.op.evaluate(**node.attrs))]))
            elif "body" in node.attrs:
                waiting.append(node.attrs["body"].outputs)
    return hashlib.sha256("".join(sorted(found)).encode()).hexdigest()


@cache
def _installation() -> str:
    parts = (platform.node(), np.__version__, fingerprint([PACKAGE_DIRECTORY]))
    return hashlib.sha256(repr(parts).encode()).hexdigest()
