data {
  int<lower=1> N;
  vector[N] y;
}
parameters {
  simplex[2] theta1;
  simplex[2] theta2;
  positive_ordered[2] mu;
}
model {
  // The forward algorithm for two states, on one scalar: the chance of the first. stanli lacks hmm_marginal.
  vector[N] first = -0.5 * square(y - mu[1]);
  vector[N] second = -0.5 * square(y - mu[2]);
  vector[N] scale = log_sum_exp(first, second);
  vector[N] share = exp(first - scale);
  vector[N] rest = exp(second - scale);
  vector[N] evidence;
  real chance = 0.5;
  real gain = theta1[1] - theta2[1];
  for (t in 1 : N) {
    real joint = chance * share[t];
    evidence[t] = joint + (1 - chance) * rest[t];
    chance = theta2[1] + gain * joint / evidence[t];
  }
  mu ~ normal([3, 10]', 1);
  target += sum(scale) + sum(log(evidence));
}
