"""The cases in NumPyro. Each takes the fields of `peer_data`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, factor, sample
from numpyro.distributions import constraints

from benchmarks.cpu.cases import Data


def eight_schools_noncentered(data: Data) -> None:
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
    theta = deterministic("theta", mu + tau * _normals("z", 1, data["J"]))
    sample("y", dist.Normal(theta, data["sigma"]), obs=data["y"])


def kidscore_interaction(data: Data) -> None:
    mean = _product(data, flat("beta", constraints.real, data["K"]))
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfCauchy(2.5))), obs=data["y"])


def diamonds(data: Data) -> None:
    mean = sample("Intercept", dist.StudentT(3, 8, 10)) + _product(data, _normals("b", 1, data["K"]))
    sigma = sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 10)))
    sample("y", dist.Normal(mean, sigma), obs=data["y"])


def radon_hierarchical_intercept_noncentered(data: Data) -> None:
    mu, tau = sample("mu_alpha", dist.Normal(0, 10)), sample("sigma_alpha", dist.HalfNormal(1))
    alpha = deterministic("alpha", mu + tau * _normals("z", 1, data["J"]))
    mean = alpha[data["group"] - 1] + _product(data, _normals("beta", 10, data["K"]))
    sample("y", dist.Normal(mean, sample("sigma_y", dist.HalfNormal(1))), obs=data["y"])


def wells_dae_inter_model(data: Data) -> None:
    beta = flat("beta", constraints.real, data["K"])
    _bernoulli(flat("alpha", constraints.real) + _product(data, beta), data["y"])


def garch11(data: Data) -> None:
    mu, alpha0 = flat("mu", constraints.real), flat("alpha0", constraints.positive)
    alpha1 = flat("alpha1", constraints.unit_interval)
    beta1 = deterministic("beta1", (1 - alpha1) * flat("share", constraints.unit_interval))
    factor("jacobian", jnp.log1p(-alpha1))
    shocks = alpha0 + alpha1 * (data["y"] - mu) ** 2
    _, variances = jax.lax.scan(lambda last, shock: (shock + beta1 * last, last), data["sigma1"] ** 2, shocks)
    sample("y", dist.Normal(mu, jnp.sqrt(variances)), obs=data["y"])


def hmm_example(data: Data) -> None:
    theta1, theta2 = (sample(name, dist.Dirichlet(np.ones(2))) for name in ("theta1", "theta2"))
    # Stan's transform. NumPyro's own `positive_ordered_vector` takes over twice the gradients here.
    mu = deterministic("mu", jnp.cumsum(flat("gaps", constraints.positive, 2)))
    factor("prior", dist.Normal(np.array([3.0, 10.0]), 1).log_prob(mu).sum())
    # The forward algorithm for two states, on one scalar: the filtered chance of the first.
    first, second = (-0.5 * (data["y"] - mu[state]) ** 2 for state in range(2))
    scale = jnp.logaddexp(first, second)
    share = jnp.exp(first - scale)
    stay, arrive = theta1[0], theta2[0]

    def predict(chance: Any, evidence: Any) -> tuple[Any, Any]:
        filtered = chance * evidence / (chance * evidence + (1 - chance) * (1 - evidence))
        return filtered * stay + (1 - filtered) * arrive, chance

    _, chance = jax.lax.scan(predict, 0.5, share)
    factor("y", jnp.sum(scale + jnp.log(chance * share + (1 - chance) * (1 - share))))


def gp_pois_regr(data: Data) -> None:
    rho, alpha = sample("rho", dist.Gamma(25, 4)), sample("alpha", dist.HalfNormal(2))
    squares = np.subtract.outer(data["x"], data["x"]) ** 2
    covariance = alpha**2 * jnp.exp(-0.5 * squares / rho**2) + 1e-10 * np.eye(data["N"])
    f = deterministic("f", jnp.linalg.cholesky(covariance) @ _normals("z", 1, data["N"]))
    factor("k", jnp.sum(data["k"] * f - jnp.exp(f)))


def arK(data: Data) -> None:
    mean = sample("alpha", dist.Normal(0, 10)) + _product(data, _normals("beta", 10, data["K"]))
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfCauchy(2.5))), obs=data["y"])


def low_dim_gauss_mix(data: Data) -> None:
    mu = sample("mu", dist.ImproperUniform(constraints.ordered_vector, (), (2,)))
    factor("prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma, theta = sample("sigma", dist.HalfNormal(2).expand([2])), sample("theta", dist.Beta(5, 5))
    first = jnp.log(theta) + dist.Normal(mu[0], sigma[0]).log_prob(data["y"])
    second = jnp.log1p(-theta) + dist.Normal(mu[1], sigma[1]).log_prob(data["y"])
    factor("y", jnp.logaddexp(first, second).sum())


def logistic(data: Data) -> None:
    beta = _normals("beta", 2.5, data["K"])
    _bernoulli(sample("alpha", dist.Normal(0, 2.5)) + _product(data, beta), data["y"])


def hierarchical_logistic(data: Data) -> None:
    """Centred, since most groups have enough rows."""
    mu, tau = sample("mu", dist.Normal(0, 2.5)), sample("tau", dist.HalfNormal(1))
    alpha = sample("alpha", dist.Normal(mu, tau).expand([data["J"]]))
    _bernoulli(alpha[data["group"] - 1] + _product(data, _normals("beta", 2.5, data["K"])), data["y"])


def _normals(name: str, scale: float, size: int) -> Any:
    return sample(name, dist.Normal(0, scale).expand([size]))


def flat(name: str, support: Any, *shape: int) -> Any:
    return sample(name, dist.ImproperUniform(support, (), shape))


def _product(data: Data, beta: Any) -> Any:
    return beta @ data["X_by_columns"] if "X_by_columns" in data else data["X"] @ beta


def _bernoulli(logit: Any, outcome: np.ndarray) -> None:
    sample("y", dist.Bernoulli(logits=logit), obs=outcome.astype(float))
