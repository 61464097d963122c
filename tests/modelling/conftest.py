import numpy as np
import pytest

from pyxmc import graph
from pyxmc.modelling import joint_density


@pytest.fixture
def density_at():
    """The log density of a model at constrained values, without Jacobians."""

    def evaluate(model, **values):
        joint = joint_density(model)
        x = joint.unconstrain(values) if values else np.zeros(0)
        return float(graph.evaluate([joint.logp - joint.log_jacobian], {joint.position: x})[0])

    return evaluate
