import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from arviz_base import from_dict
from numpyro.infer import MCMC, NUTS

numpyro.enable_x64()
numpyro.set_host_device_count(4)
effects, errors = [28.0, 8, -3, 7, -1, 1, 18, 12], [15.0, 10, 16, 11, 9, 11, 10, 18]


def model() -> None:
    mu, tau = numpyro.sample("mu", dist.Normal(0, 5)), numpyro.sample("tau", dist.HalfCauchy(5))
    theta = numpyro.deterministic("theta", mu + tau * numpyro.sample("z", dist.Normal().expand([8])))
    numpyro.sample("y", dist.Normal(theta, np.array(errors)), obs=np.array(effects))


mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
mcmc.run(jax.random.key(1))
# Quicker than `from_numpyro`, which runs the model again.
fit = from_dict({"posterior": mcmc.get_samples(True), "sample_stats": mcmc.get_extra_fields(True)})
print(type(fit).__name__, float(fit.posterior["mu"].mean()))
