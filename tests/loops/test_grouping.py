import numpy as np

import pyxmc as px
from pyxmc.graph import gather
from pyxmc.loops.grouping import RUN, order_in_runs, with_rows_in_runs
from pyxmc.loops.prepare import prepare
from pyxmc.loops.storage import data_nodes
from pyxmc.modelling import joint_density

GROUPS = np.random.default_rng(0).geometric(0.1, 1000) - 1
IN_RUNS = (np.bincount(GROUPS) // RUN).sum() * RUN


def starts_with_every_possible_run(groups):
    return bool((np.ptp(groups[:IN_RUNS].reshape(-1, RUN), axis=1) == 0).all())


def test_the_order_is_a_permutation_that_starts_with_the_runs():
    order = order_in_runs(GROUPS)
    assert sorted(order) == list(range(len(GROUPS)))
    assert starts_with_every_possible_run(GROUPS[order])


def prepared(own_effect):
    design = np.random.default_rng(1).normal(size=(len(GROUPS), 3))
    with px.Model() as model:
        eta = px.Normal("a", 0, 1, shape=GROUPS.max() + 1)[GROUPS] + design @ px.Normal("b", 0, 1, shape=3)
        eta = eta + px.Normal("own", 0, 1, shape=len(GROUPS)) if own_effect else eta
        px.Bernoulli("y", logit_p=eta, observed=design[:, 0] > 0)
    return prepare(joint_density(model, False).function, cooperative=False)


def test_a_likelihood_is_reordered_with_no_second_copy_of_its_data():
    function = prepared(own_effect=False)
    reordered = with_rows_in_runs(function)
    (scatter,) = (node for node in reordered.order if node.op is gather.SCATTER_ADD)
    assert starts_with_every_possible_run(scatter.args[1].attrs["payload"].array)
    assert [node.shape for node in data_nodes(reordered)] == [node.shape for node in data_nodes(function)]


def test_rows_with_unknowns_of_their_own_stay_as_they_are():
    function = prepared(own_effect=True)
    assert with_rows_in_runs(function) is function
