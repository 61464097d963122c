import stanli
from arviz_base import from_dict

effects, errors = [28.0, 8, -3, 7, -1, 1, 18, 12], [15.0, 10, 16, 11, 9, 11, 10, 18]
model = stanli.Model(stan_file="eight_schools_noncentered.stan", data={"J": 8, "y": effects, "sigma": errors})
draws = model.sample(seed=1, refresh=0)
statistics = {name: draws.sampler_stats[:, :, i] for i, name in enumerate(stanli.SAMPLER_COLUMNS)}
fit = from_dict(
    {"posterior": {name: draws.draws(name) for name in draws.variables}, "sample_stats": statistics}
)
print(type(fit).__name__, float(fit.posterior["mu"].mean()))
