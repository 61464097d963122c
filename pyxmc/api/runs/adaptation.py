"""What warm-up found, as one string in a fit. NetCDF keeps an attr as it is, and ArviZ takes no notice of it.

It is JSON: `format`, the name and count of the unconstrained elements of each of the `parameters`, and `arrays`,
each as its shape and its little-endian f64 in base 64.
"""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass

import numpy as np

from pyxmc.errors import SamplingError
from pyxmc.inference.adaptation.adapted import Tuning
from pyxmc.modelling import JointDensity

ATTR = "adaptation"
_FORMAT = 1


@dataclass(frozen=True)
class Adaptation:
    parameters: list[tuple[str, int]]
    tuning: Tuning
    points: np.ndarray  # where a few chains ended, in the tuning's form


def parameters_of(joint: JointDensity) -> list[tuple[str, int]]:
    return [(parameter.unknown.name, parameter.free.size) for parameter in joint.layout.parameters]


def encode_adaptation(joint: JointDensity, tuning: Tuning, points: np.ndarray) -> str:
    arrays = {
        name: (array.shape, base64.b64encode(np.asarray(array, "<f8").tobytes()).decode())
        for name, array in (tuning.pooled().as_arrays() | {"points": points}).items()
    }
    return json.dumps({"format": _FORMAT, "parameters": parameters_of(joint), "arrays": arrays})


def decode_adaptation(text: str) -> Adaptation:
    try:
        contents = json.loads(text)
        if contents["format"] > _FORMAT:
            raise ValueError("a later release of pyxmc wrote it")
        parameters = [(name, size) for name, size in contents["parameters"]]
        arrays = {
            name: np.frombuffer(base64.b64decode(data), "<f8").reshape(shape)
            for name, (shape, data) in contents["arrays"].items()
        }
        dim = sum(size for _, size in parameters)
        return Adaptation(
            parameters, Tuning.from_arrays(arrays, dim, 1).pooled(), arrays["points"].reshape(-1, dim)
        )
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise SamplingError(
            f"The attr {ATTR!r} of the fit given as init cannot be read: {error}. "
            f"To start from the fit's draws alone, delete fit.sample_stats.attrs[{ATTR!r}]."
        ) from error
