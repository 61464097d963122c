"""Maps from unconstrained space onto each kind of support."""

from pyxmc.distributions.transforms import matrices, scalars, vectors  # noqa: F401  (they register themselves)
from pyxmc.distributions.transforms.registry import Transform, transform_for, transform_of

__all__ = ["Transform", "transform_for", "transform_of"]
