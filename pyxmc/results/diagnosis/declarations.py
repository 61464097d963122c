"""What the printed model in a fit's attrs tells of its variables. Draws alone cannot tell these things."""

import re
from collections.abc import Iterable

import numpy as np

_NUMBER = r"-?[\d.]+(?:e[+-]\d+)?"
_LINE = re.compile(r"^ +(?P<head>.+?) (?P<relation>[~=]) (?P<body>.*)$", re.M)
_SHAPE = re.compile(r"\[(?:[^\[\]]*=)?\d+(?:, (?:[^\[\]]*=)?\d+)*\]$")
_FIXED_NORMAL = re.compile(rf"Normal\(mu={_NUMBER}, sigma=({_NUMBER})\)")


def sampled_variables(model: str, names: Iterable[str]) -> dict[str, float] | None:
    """Those of `names` that are random variables, each with its prior's sd if that is a fixed normal, else NaN.

    None if the model names none of them.
    """
    wanted, sampled = set(names), {}
    for line in _LINE.finditer(model):
        name = line["head"] if line["head"] in wanted else _SHAPE.sub("", line["head"])
        if name in wanted and line["relation"] == "~":
            normal = _FIXED_NORMAL.fullmatch(line["body"])
            sampled[name] = float(normal[1]) if normal else np.nan
    return sampled or None
