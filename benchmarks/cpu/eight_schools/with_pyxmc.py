import pyxmc as px

effects, errors = [28.0, 8, -3, 7, -1, 1, 18, 12], [15.0, 10, 16, 11, 9, 11, 10, 18]
with px.Model() as model:
    mu, tau = px.Normal("mu", 0, 5), px.HalfCauchy("tau", 5)
    theta = px.Deterministic("theta", mu + tau * px.Normal("z", 0, 1, shape=8))
    px.Normal("y", theta, errors, observed=effects)
fit = px.sample(model, seed=1, progress=False)
print(type(fit).__name__, float(fit.posterior["mu"].mean()))
