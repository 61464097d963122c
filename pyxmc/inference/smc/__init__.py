"""Sequential Monte Carlo, from the prior to the posterior by tempering."""
