"""Each model is the reference's model, shown without a sampler."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, special, stats

import pyxmc as px
from posteriordb_runner import EMBEDDED, build, database, fetching, names

norm = stats.norm.logpdf


def ar(p, d):
    means = [p.alpha + p.beta @ d.y[t - d.K : t][::-1] for t in range(d.K, d.T)]
    priors = norm(p.alpha, 0, 10), norm(p.beta, 0, 10), stats.cauchy.logpdf(p.sigma, 0, 2.5)
    return *priors, norm(d.y[d.K :], means, p.sigma)


def arma(p, d):
    errors = [d.y[0] - p.mu * (1 + p.phi)]
    for t in range(1, d.T):
        errors.append(d.y[t] - p.mu - p.phi * d.y[t - 1] - p.theta * errors[-1])
    priors = norm(p.mu, 0, 10), norm([p.phi, p.theta], 0, 2), stats.cauchy.logpdf(p.sigma, 0, 2.5)
    return *priors, norm(errors, 0, p.sigma)


def garch(p, d):
    scales = [d.sigma1]
    for value in d.y[:-1]:
        scales.append(np.sqrt(p.alpha0 + p.alpha1 * (value - p.mu) ** 2 + p.beta1 * scales[-1] ** 2))
    return (norm(d.y, p.mu, scales),)


def diamonds(p, d):
    means = p.Intercept + (d.X - d.X.mean(axis=0))[:, 1:] @ p.b
    return norm(p.b), stats.t.logpdf([p.Intercept, p.sigma], 3, [8, 0], 10), norm(d.Y, means, p.sigma)


def covariance(p, d, diagonal):
    return p.alpha**2 * np.exp(-0.5 * (np.subtract.outer(d.x, d.x) / p.rho) ** 2) + diagonal * np.eye(d.N)


def kernel_priors(p):
    return stats.gamma.logpdf(p.rho, 25, scale=1 / 4) + norm(p.alpha, 0, 2)


def gp(p, d):
    return (
        kernel_priors(p),
        norm(p.sigma),
        stats.multivariate_normal.logpdf(d.y, cov=covariance(p, d, p.sigma)),
    )


def gp_poisson(p, d):
    return kernel_priors(p), norm(p.f_tilde), stats.poisson.logpmf(d.k, np.exp(p.f))


def mixture(p, d):
    densities = stats.norm.pdf(d.y[:, None], p.mu, p.sigma) @ [p.theta, 1 - p.theta]
    return norm([p.mu, p.sigma], 0, 2), stats.beta.logpdf(p.theta, 5, 5), np.log(densities)


def forward(p, emissions):
    log_transition, paths = np.log([p.theta1, p.theta2]), emissions[0]
    for emission in emissions[1:]:
        paths = np.logaddexp(paths[0] + log_transition[0], paths[1] + log_transition[1]) + emission
    return special.logsumexp(paths)


def hmm(p, d):
    return norm(p.mu, [3, 10]), forward(p, norm(d.y[:, None], p.mu))


def drive_priors(p, d):
    rows = sum(map(stats.dirichlet.logpdf, [p.theta1, p.theta2], d.alpha))
    return rows, norm([p.phi, vars(p)["lambda"]], [0, 3])


def drive_exponential(p, d):
    speed = stats.expon.logpdf(d.u[:, None], scale=1 / p.phi)
    return *drive_priors(p, d), forward(
        p, speed + stats.expon.logpdf(d.v[:, None], scale=1 / vars(p)["lambda"])
    )


def drive_normal(p, d):
    emissions = norm(d.u[:, None], p.phi, d.tau) + norm(d.v[:, None], vars(p)["lambda"], d.rho)
    return *drive_priors(p, d), forward(p, emissions)


def solve(derivative, start, times):
    return integrate.solve_ivp(derivative, (0, times[-1]), start, "DOP853", times, rtol=1e-10, atol=1e-10).y.T


def lotka_volterra(p, d):
    a, b, c, e = p.theta
    path = solve(lambda t, z: [a * z[0] - b * z[0] * z[1], e * z[0] * z[1] - c * z[1]], p.z_init, d.ts)
    return (
        norm([a, c], 1, 0.5),
        norm([b, e], 0.05, 0.05),
        stats.lognorm.logpdf([p.sigma, p.z_init], 1, scale=[[np.exp(-1)], [10]]),
        stats.lognorm.logpdf([d.y_init, *d.y], p.sigma, scale=[p.z_init, *path]),
    )


def one_compartment(p, d):
    def change(t, level):
        return np.exp(-p.k_a * t) * d.D * p.k_a / d.V - p.V_m / d.V * level / (p.K_m + level)

    priors = stats.cauchy.logpdf([p.k_a, p.K_m, p.V_m, p.sigma])
    return priors, stats.lognorm.logpdf(d.C_hat, p.sigma, scale=solve(change, [0.0], d.times)[:, 0])


# Terms of the log density, and the tolerance: the ODE solver's, or that of a nearly singular covariance.
DENSITIES = {
    "arK-arK": (ar, 1e-6),
    "arma-arma11": (arma, 1e-6),
    "garch-garch11": (garch, 1e-6),
    "diamonds-diamonds": (diamonds, 1e-6),
    "gp_pois_regr-gp_regr": (gp, 1e-6),
    "gp_pois_regr-gp_pois_regr": (gp_poisson, 1e-3),
    "low_dim_gauss_mix-low_dim_gauss_mix": (mixture, 1e-6),
    "hmm_example-hmm_example": (hmm, 1e-6),
    "bball_drive_event_0-hmm_drive_0": (drive_exponential, 1e-6),
    "bball_drive_event_1-hmm_drive_1": (drive_normal, 1e-6),
    "hudson_lynx_hare-lotka_volterra": (lotka_volterra, 1e-2),
    "one_comp_mm_elim_abs-one_comp_mm_elim_abs": (one_compartment, 1e-2),
}
REAL = [file.split("/")[-1][:-5] for file in fetching.pinned_checksums() if "/posteriors/" in file]

# Where a reference holds a function of a free variable: its name, and the way back.
NON_CENTRED = {
    "eight_schools_noncentered": ("theta", "theta_trans", lambda p, d: (p.theta - p.mu) / p.tau),
    "varying_intercepts": ("alpha", "z", lambda p, d: (p.alpha - p.mu) / p.tau),
    "gp_pois_regr": (
        "f",
        "f_tilde",
        lambda p, d: np.linalg.solve(np.linalg.cholesky(covariance(p, d, 1e-10)), p.f),
    ),
}


def reference_points(name, folder, count):
    """The data, and `count` reference draws, each as all its variables and as its free ones."""
    entry = database.read_entry(name, folder)
    data = SimpleNamespace(**database.read_data(entry, folder))
    columns = defaultdict(list)
    scalars = database.read_reference(entry, folder).draws
    for key, draws in scalars.items():
        columns[key.partition("[")[0]].append(draws.ravel()[:: draws.size // count])
    points = []
    for i in range(count):
        free = {key: rows[0][i] if key in scalars else np.array(rows)[:, i] for key, rows in columns.items()}
        # The files round their numbers.
        free |= {key: free[key] / free[key].sum() for key in ("theta1", "theta2") if key in free}
        point = SimpleNamespace(**free)
        if entry.model in NON_CENTRED:
            derived, source, invert = NON_CENTRED[entry.model]
            free[source] = vars(point)[source] = invert(point, data)
            del free[derived]
        points.append((point, free))
    return data, points


def log_jacobian(density, x, variables):
    def coordinates(x):
        values = density.constrain(x)
        # The last entry of a simplex is not free.
        return np.concatenate(
            [np.ravel(values[key])[: -1 if key in ("theta1", "theta2") else None] for key in variables]
        )

    steps = 1e-4 * np.eye(len(x))
    return np.linalg.slogdet([(coordinates(x + step) - coordinates(x - step)) / 2e-4 for step in steps])[1]


@pytest.mark.parametrize("name", DENSITIES)
def test_the_density_is_scipys_up_to_a_constant(posteriordb, name):
    terms, tolerance = DENSITIES[name]
    density = px.compile(build(name, posteriordb), backend="numpy", rewrites=False)
    data, points = reference_points(name, posteriordb, 5)
    gaps = []
    for point, free in points:
        x = density.unconstrain(free)
        ours = density.logp_and_grad(x)[0] - log_jacobian(density, x, free)
        gaps.append(ours - sum(map(np.sum, terms(point, data))))
    assert np.ptp(gaps) < tolerance


def test_the_approximate_processes_have_scipys_density(posteriordb):
    name = "mcycle_gp-accel_gp"
    data = database.read_data(database.read_entry(name, posteriordb), posteriordb)
    density = px.compile(build(name, posteriordb), backend="numpy", rewrites=False)
    for x in np.random.default_rng(0).normal(-1.5, 0.5, (5, density.dim)):
        p, expected, processes = density.constrain(x), 0.0, []
        for suffix in ("1", "sigma_1"):
            sd, length, z = (p[f"{prefix}_{suffix}"] for prefix in ("sdgp", "lscale", "zgp"))
            spectrum = 2 * np.pi * sd**2 * stats.norm.pdf(data[f"slambda_{suffix}"][:, 0], 0, 1 / length)
            processes.append(data[f"Xgp_{suffix}"] @ (np.sqrt(spectrum) * z))
            expected += stats.t.logpdf(sd, 3, 0, 36) + stats.invgamma.logpdf(length, 1.124909, scale=0.0177)
            expected += norm(z).sum() + np.log(2 * sd * length)  # the half t's factor, and the Jacobians
        intercepts = np.array([p["Intercept"], p["Intercept_sigma"]])
        mu, log_sigma = intercepts[:, None] + processes
        expected += stats.t.logpdf(intercepts, 3, [-13, 0], [36, 10]).sum()
        expected += norm(data["Y"], mu, np.exp(log_sigma)).sum()
        assert density.logp_and_grad(x)[0] == pytest.approx(expected, rel=1e-12)


def assert_steins_identities(name, folder):
    """Under its own density, E[gradient] = 0 and E[(x - mean) gradient] = -1, for any transform."""
    density = px.compile(build(name, folder), backend="numpy", rewrites=False)
    x = np.array([density.unconstrain(free) for _, free in reference_points(name, folder, 400)[1]])
    gradient = np.array([density.logp_and_grad(point)[1] for point in x])
    zeros = np.hstack([gradient, (x - x.mean(axis=0)) * gradient + 1])
    assert np.abs(zeros.mean(axis=0) / stats.sem(zeros)).max() < 5


@pytest.mark.parametrize("name", [name for name in REAL if name not in {*DENSITIES, *database.SUMMARISED}])
def test_the_reference_draws_balance_the_gradient(posteriordb, name):
    assert_steins_identities(name, posteriordb)


@pytest.mark.parametrize("name", names(EMBEDDED))
def test_the_embedded_draws_balance_the_gradient(name):
    assert_steins_identities(name, EMBEDDED)
