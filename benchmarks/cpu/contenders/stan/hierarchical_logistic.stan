data {
  int<lower=0> N;
  int<lower=0> K;
  matrix[N, K] X;
  array[N] int<lower=0, upper=1> y;
  int<lower=0> J;
  array[N] int<lower=1, upper=J> group;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[J] alpha;  // centred, since most groups have enough rows
  vector[K] beta;
}
model {
  mu ~ normal(0, 2.5);
  tau ~ std_normal();
  alpha ~ normal(mu, tau);
  beta ~ normal(0, 2.5);
  y ~ bernoulli_logit_glm(X, alpha[group], beta);
}
