import nutpie
import pymc as pm

effects, errors = [28.0, 8, -3, 7, -1, 1, 18, 12], [15.0, 10, 16, 11, 9, 11, 10, 18]
with pm.Model() as model:
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", 0, 1, shape=8))
    pm.Normal("y", theta, errors, observed=effects)
fit = nutpie.sample(nutpie.compile_pymc_model(model), chains=4, seed=1, progress_bar=False)
print(type(fit).__name__, float(fit.posterior["mu"].mean()))
