"""Stan's names for the elements of arrays."""

from collections.abc import Mapping

import numpy as np


def by_scalar(draws: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Split arrays of shape (chain, draw, ...) into scalars with names such as ``beta[1]`` and ``L[2,1]``."""
    return {
        f"{name}[{','.join(str(i + 1) for i in index)}]" if index else name: values[:, :, *index]
        for name, values in draws.items()
        for index in np.ndindex(values.shape[2:])
    }
