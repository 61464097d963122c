data {
  int<lower=0> N;
  int<lower=0> K;
  matrix[N, K] X;
  vector[N] y;
  int<lower=0> J;
  array[N] int<lower=1, upper=J> group;
}
parameters {
  real mu_alpha;
  real<lower=0> sigma_alpha;
  vector[J] z;
  vector[K] beta;
  real<lower=0> sigma_y;
}
transformed parameters {
  vector[J] alpha = mu_alpha + sigma_alpha * z;
}
model {
  mu_alpha ~ normal(0, 10);
  sigma_alpha ~ std_normal();
  z ~ std_normal();
  beta ~ normal(0, 10);
  sigma_y ~ std_normal();
  y ~ normal_id_glm(X, alpha[group], beta, sigma_y);
}
