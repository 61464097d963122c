"""Bad models and bad data are refused, with the variable, the value and the user's line."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pyxmc as px
from pyxmc.modelling import joint_density

SHUFFLED = pd.Series([1.0, 2.0, 3.0], index=[2, 0, 1], name="x")
IN_ORDER = pd.Series([1.0, 2.0, 3.0], name="y")
WITH_NAN = np.array([0.5, np.nan, 2.0])
WITH_INFINITY = np.array([0.5, 1.0, np.inf])
ONES = np.ones(3)
COLUMN = np.arange(3.0)[:, None]
GRID = xr.DataArray(np.eye(2), {"u": [1, 2], "v": [3, 4]})
TABLE = pd.DataFrame(np.eye(2), columns=["u", "v"])

with px.Model():
    STRANGER = px.Normal("stranger")

BAD_MODELS = {
    r"'y'.*\(3, 1\).*\(3,\)": lambda b: px.Normal("y", b * np.ones((3, 1)), observed=ONES),
    r"'y'.*\(3,\).*\(3, 1\)": lambda b: px.Normal("y", b * ONES, observed=np.ones((3, 1))),
    r"'y'.*shape=\(2,\).*\(3,\)": lambda b: px.Normal("y", b, shape=2, observed=ONES),
    r"'x'.*\(3,\).*\(2,\)": lambda b: px.Normal("x", ONES, dims="g"),
    r"'x'.*dim 'h' is unknown": lambda b: px.Normal("x", dims="h"),
    r"'y'.*dim 'g' has length 2": lambda b: px.Normal("y", b, observed=ONES, dims="g"),
    r"'d'.*names 1 axes": lambda b: px.Deterministic("d", b, dims="g"),
    r"'x'.*sigma.*-1": lambda b: px.Normal("x", 0, -1),
    r"'b'.*already": lambda b: px.Deterministic("b", b),
    r"'a/b'.*slash": lambda b: px.Normal("a/b"),
    r"'g'.*dim of this name": lambda b: px.Normal("g"),
    r"'x'.*one of its dims": lambda b: px.Normal("x", shape=2, dims="x"),
    r"dim 'b' has the name of a variable": lambda b: px.coord("b", [1]),
    r"'draw' is a dim": lambda b: px.Normal("draw"),
    r"'x'.*'stranger', a variable of another model": lambda b: px.Normal("x", STRANGER),
    r"'y'.*'stranger'": lambda b: px.CustomDist("y", logp=lambda x: x * STRANGER, observed=1),
    r"'y'.*observed= takes data": lambda b: px.Normal("y", observed=b),
    r"'p'.*not a condition": lambda b: px.Potential("p", b > 0),
    r"'x'.*given for it is -1": lambda b: px.HalfNormal("x", initval=-1),
    r"'x'.*initval has shape \(3,\)": lambda b: px.Normal("x", initval=ONES),
    r"'x'.*Give shape=": lambda b: px.Flat("x", constraint=px.constraints.ordered),
    r"'x'.*bound has shape \(3,\)": lambda b: px.Flat("x", constraint=px.constraints.less_than(ONES)),
    r"'x'.*point masses": lambda b: px.Censored("x", px.Normal.dist(), upper=1),
    r"`if`": lambda b: 1 if b > 0 else 0,
}

BAD_DATA = {
    r"'y'.*-1 in row 1": lambda b: px.Poisson("y", np.exp(b), observed=[0, -1]),
    r"'y'.*2\.5 in row 2": lambda b: px.Poisson("y", np.exp(b), observed=[0, 1, 2.5]),
    r"'y'.*is 2 in row 0": lambda b: px.Bernoulli("y", logit_p=b, observed=[2, 1]),
    r"'y'.*is 7 in row 1": lambda b: px.Binomial("y", [9, 5], logit_p=b, observed=[7, 7]),
    r"'y'.*inf in row 2": lambda b: px.Normal("y", b, observed=WITH_INFINITY),
    r"'y'.*-3 at index \(1, 0\)": lambda b: px.Uniform("y", 0, np.exp(b), observed=[[1], [-3]]),
    r"'y'.*\[0\.5, 0\.6\] in row 0": lambda b: px.Dirichlet("y", np.exp(b) * ONES[:2], observed=[[0.5, 0.6]]),
    r"'y'.*observed=None": lambda b: px.Normal("y", b, observed=None),
    r"-1": lambda b: px.Normal("a", dims="g")[pd.Categorical(["u", None]).codes],
    r"px\.index": lambda b: px.Normal("a", dims="g")[np.array([1, 2])],
    r"'y'.*nan in row 1": lambda b: px.Normal("y", b * WITH_NAN, observed=ONES),
    r"'y'.*mu.*nan in row 1": lambda b: px.Normal("y", WITH_NAN, np.exp(b), observed=ONES),
    r"'y'.*'x' is inf in row 2": lambda b: px.Bernoulli(
        "y", px.math.expit(b * px.data("x", WITH_INFINITY)), observed=ONES
    ),
    r"'y'.*is inf in row 2\.": lambda b: px.Normal("y", b + WITH_INFINITY, observed=ONES),
    r"'y'.*inf in row 2\. D": lambda b: px.Poisson("y", log_mu=b - WITH_INFINITY, observed=ONES),
    r"'c'.*columns that multiply it": lambda b: px.Potential(
        "p", TABLE[["v", "u"]] @ px.Normal("c", dims="g")
    ),
    r"'y'.*nan in row 1, column 0": lambda b: px.Normal("y", WITH_NAN[:, None] @ b[None], observed=ONES),
    r"'y'.*is nan in row 1\.": lambda b: px.Normal("y", px.math.where(b < WITH_NAN, 1, 0), observed=ONES),
    r"'p'.*nan in row 1": lambda b: px.Potential("p", b * WITH_NAN + 2 * b * (WITH_NAN + 1)),
    r"'y'.*indexes.*row 0": lambda b: px.Normal("y", b * SHUFFLED, observed=IN_ORDER),
    r"'y'.*dim 'g' has the order": lambda b: px.Normal(
        "y", b, observed=pd.Series({"v": 1, "u": 2}), dims="g"
    ),
    r"'x'.*\['v', 'typo'\].*dim 'g' has the order": lambda b: px.Normal(
        "x", pd.Series({"v": 1, "typo": 2}), dims="g"
    ),
    r"'g'.*'w' in row 1 is not among": lambda b: px.index("g", ["u", "w"]),
    r"'h'.*row 1 is missing": lambda b: px.index("h", pd.Series(["u", None])),
    r"'h'.*'u' is in rows 0 and 2": lambda b: px.coord("h", ["u", "v", "u"]),
    r"'x'.*no value for \['v'\]": lambda b: px.data("x", pd.Series({"u": 1, "w": 2}), dims="g"),
    r"'y'.*is 3 in row 2.*subtract 1": lambda b: px.Categorical("y", logit_p=b * ONES, observed=[1, 2, 3]),
    r"'y'.*is -1 in row 1.*pandas": lambda b: px.Bernoulli("y", logit_p=b, observed=[0, -1]),
    r"'y': A predictor is nan": lambda b: px.Normal("y", px.math.where(WITH_NAN, b, 0), observed=ONES),
    r"'y'.*is nan in row 1\. Drop": lambda b: px.Normal("y", (b + 3 < WITH_NAN) * b, observed=ONES),
    r"'c'.*nan in row 1": lambda b: px.CustomDist("c", b, logp=lambda x, m: m * WITH_NAN - x, observed=ONES),
    r"'y'.*index 2 at position 1.*0-based": lambda b: px.Normal(
        "y", px.Normal("a", dims="g")[px.Poisson("k", 1, observed=[1, 2])], observed=[0, 0]
    ),
    r"'y'.*index -1 at position 2": lambda b: px.Normal(
        "y", px.scan(lambda c, k: (c, (b * ONES)[k]), 0.0, np.array([0, 1, -1]))[1], observed=ONES
    ),
    r"'y'.*dims \('v', 'u'\)": lambda b: px.Normal("y", b * GRID, observed=GRID.T),
    r"'y'.*labels \[2, 3\]": lambda b: px.Normal("y", b * GRID, observed=GRID.assign_coords(u=[2, 3])),
    r"'y'.*columns \['v', 'u'\]": lambda b: px.Normal("y", b * TABLE, observed=TABLE[["v", "u"]]),
    r"'y'.*Series 'x' differ": lambda b: px.Normal("y", b * px.frozen("f", SHUFFLED), observed=IN_ORDER),
}


@pytest.mark.parametrize(
    ("error", "message", "statement"),
    [(px.ModelError, *case) for case in BAD_MODELS.items()]
    + [(px.DataError, *case) for case in BAD_DATA.items()],
)
def test_the_error_names_the_fault_and_the_users_line(error, message, statement):
    with pytest.raises(error, match=message) as caught:
        with px.Model(coords={"g": ["u", "v"]}) as model:
            statement(px.Normal("b"))
        joint_density(model)
    line = str(caught.value).split("\n  at ")[1]
    assert line.startswith(f"{__file__}:")
    assert "px." in line or "if b > 0" in line


def test_a_model_with_nothing_to_infer_is_refused():
    with pytest.raises(px.ModelError, match="no variables"):
        joint_density(px.Model())
    with px.Model() as model:
        px.Normal("y", observed=1)
    with pytest.raises(px.ModelError, match="nothing to infer"):
        joint_density(model)


@px.model
def standardised_line(x, y):
    px.Normal("y", px.Normal("b") * (np.asarray(x) - 1), observed=np.asarray(y))


def test_arguments_whose_indexes_differ_are_refused_even_once_converted():
    with pytest.raises(px.DataError, match="argument 'y' and the argument 'x' differ"):
        joint_density(standardised_line(SHUFFLED, IN_ORDER))


def test_a_nan_predictor_is_found_in_a_row_whose_outcome_is_missing():
    with pytest.warns(px.PyxmcWarning), pytest.raises(px.DataError, match="nan in row 1"):
        joint_density(standardised_line(WITH_NAN, WITH_NAN))


def test_nan_and_infinity_that_do_no_harm_are_allowed(density_at):
    with px.Model() as model:
        b = px.Normal("b")
        px.Normal("guarded", px.math.where(np.isnan(WITH_NAN), 0, b * WITH_NAN), observed=ONES)
        mask = px.math.as_tensor(WITH_NAN)
        px.Normal("self_compared", px.math.where(mask == mask, b * WITH_NAN, 0), observed=ONES)
        px.Normal("passed_over", (b * WITH_NAN)[np.array([0, 2])], observed=ONES[:2])
        px.Truncated("bounded", px.Normal.dist(b), upper=np.exp(b) + WITH_INFINITY, observed=ONES)
        px.Poisson("no_exposure", np.exp(b - WITH_INFINITY), observed=[1, 1, 0])
        px.Bernoulli("positive_slope", logit_p=np.exp(b) * (WITH_INFINITY - b), observed=ONES)
        cuts = px.math.concatenate([[-np.inf], [0.0, 1.0], [np.inf]])
        px.Potential("open_ends", px.math.log(px.math.diff(px.math.expit(b * (cuts - b)))))
    assert np.isfinite(density_at(model, b=0.3))


def test_infinity_may_rule_out_values_of_a_discrete_variable(density_at):
    with px.Model() as model:
        z = px.Categorical("z", logit_p=px.Normal("b") + np.array([0, -np.inf, 0]))
        px.Poisson("y", log_mu=px.math.take(np.array([0, -np.inf, 0]), z), observed=1)
    assert density_at(model, b=0.0) == pytest.approx(px.Normal.dist().logp(0) - 1)


@pytest.mark.parametrize(
    "terms",
    [
        lambda x, y: -((x[:, None] - x) ** 2),
        lambda x, y: -((x[:, None] - y[None, :]) ** 2) * y + x[:, None] * y,
        lambda x, y: px.LogNormal.dist(x[:, None], np.exp(y)[:, None]).logp(np.exp(x)),
        lambda x, y: px.math.logsumexp(px.Normal.dist(x).logp(y[:, None]), axis=1),
        lambda x, y: x[:, None] * y[:2],
        lambda x, y: -((2 * x[:, None] - y) ** 2),
        lambda x, y: px.math.outer(x, y),
        lambda x, y: px.math.diag(x),
        lambda x, y: px.Bernoulli.dist(logit_p=x[:, None] + y).logp(np.eye(3)),
    ],
)
def test_a_potential_may_sum_over_pairs_on_purpose(terms, density_at):
    x, y = np.array([0.2, -1.0, 0.7]), np.array([1.5, 0.1, -0.4])
    with px.Model() as model:
        px.Potential("p", terms(px.Flat("x", shape=3), px.Flat("y", shape=3)))
    assert density_at(model, x=x, y=y) == pytest.approx(terms(x, y).sum())


@pytest.mark.parametrize(
    "terms",
    [
        lambda b: px.Normal.dist(b * COLUMN).logp(ONES),
        lambda b: -0.5 * ((COLUMN - b * ONES) ** 2).sum() / b,
        lambda b: px.Poisson.dist(log_mu=b + COLUMN).logp(ONES).mean(),
        lambda b: px.Normal.dist(np.eye(3) @ (b * COLUMN)).logp(ONES),
        lambda b: px.Normal.dist(COLUMN @ b.reshape(1, 1)).logp(ONES),
    ],
)
def test_a_potential_that_seems_to_sum_over_pairs_by_a_slip_warns(terms):
    with px.Model(), pytest.warns(px.PyxmcWarning, match=r"'p'.*\(3, 1\) against \(3,\).*x\[None, :\]"):
        px.Potential("p", terms(px.Normal("b")))


@pytest.mark.parametrize("logit", [lambda b: b * (WITH_INFINITY - b), lambda b: WITH_INFINITY / b])
def test_infinity_that_rules_out_one_sign_of_a_coefficient_warns(logit, density_at):
    with px.Model() as model:
        px.Bernoulli("y", logit_p=logit(px.Normal("b")), observed=ONES)
    with pytest.warns(px.PyxmcWarning, match=r"'y'.*inf in row 2.*one sign"):
        assert np.isfinite(density_at(model, b=0.3))


BY_GROUP = {
    "in a prior": lambda x, b, g: px.Normal("a", b * x, dims="g")[g],
    "beside a variable": lambda x, b, g: (b * x + px.Normal("z", dims="g"))[[0, 1, 1]],
    "at the codes": lambda x, b, g: (b * x)[g],
    "in a Deterministic": lambda x, b, g: px.Deterministic("a", b + x, dims="g")[[0, 1, 1]],
}


@pytest.mark.parametrize("mean", BY_GROUP.values(), ids=BY_GROUP)
def test_a_series_by_group_must_have_the_order_of_the_dim_that_it_meets(mean):
    def build(prepare):
        with px.Model() as model:
            g = px.index("g", ["v", "u", "u"], levels=["v", "u"])
            x = prepare(pd.Series({"u": 1, "v": 2}, name="x"))
            px.Normal("y", mean(x, px.Normal("b"), g), observed=ONES)
        return joint_density(model)

    build(lambda x: px.data("x", x, dims="g"))
    build(lambda x: x.iloc[::-1])
    with pytest.raises(px.DataError, match=r"Series 'x' are \['u', 'v'\], but the dim 'g' has the order"):
        build(lambda x: x)


def test_a_series_in_another_order_may_be_used_away_from_the_dim():
    with px.Model(coords={"g": ["v", "u"]}) as model:
        own = (px.Normal("b") * pd.Series({"u": 1, "v": 2}))[[1, 0]]
        px.Normal("a", own + np.array([3, 4]), dims="g")
    assert joint_density(model).dim == 3


def test_empty_observations_warn():
    with px.Model(), pytest.warns(px.PyxmcWarning, match=r"'y' are empty"):
        px.Normal("y", px.Normal("mu"), observed=ONES[ONES > 1])


def test_a_constraint_that_cuts_a_distribution_with_random_arguments_warns():
    with px.Model(), pytest.warns(px.PyxmcWarning, match=r"'x'.*px\.Truncated") as caught:
        px.Normal("x", px.Normal("mu"), constraint=px.constraints.positive)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_other_constraints_do_not_warn():
    with px.Model() as model:
        scale = px.Normal("scale", constraint=px.constraints.positive)
        px.Exponential("uncut", scale, constraint=px.constraints.positive)
        px.Flat("below", constraint=px.constraints.less_than(scale))
    assert joint_density(model).dim == 3


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: px.Normal("x", loc=0), "'x': Normal takes mu, sigma, tau: .* 'loc'"),
        (lambda: px.Laplace("x", 0, scale=1), "Laplace takes mu, b: .* 'scale'"),
        (lambda: px.HalfStudentT("x", sigma=2), "missing a required argument: 'nu'"),
        (lambda: px.Normal("x", size=3), "Use shape="),
        (lambda: px.Normal("x", transform=None), "Use constraint="),
        (lambda: px.Normal.dist(observed=1), "for a named variable"),
    ],
)
def test_a_wrong_keyword_is_answered_with_the_right_ones(declare, message):
    with px.Model(), pytest.raises(px.ModelError, match=message):
        declare()
