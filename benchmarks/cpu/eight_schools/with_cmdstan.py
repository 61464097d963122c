import cmdstanpy
from arviz_base import from_cmdstanpy

effects, errors = [28.0, 8, -3, 7, -1, 1, 18, 12], [15.0, 10, 16, 11, 9, 11, 10, 18]
model = cmdstanpy.CmdStanModel(stan_file="eight_schools_noncentered.stan")
fit = from_cmdstanpy(model.sample({"J": 8, "y": effects, "sigma": errors}, seed=1, show_progress=False))
print(type(fit).__name__, float(fit.posterior["mu"].mean()))
