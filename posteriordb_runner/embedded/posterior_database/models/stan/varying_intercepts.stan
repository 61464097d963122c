data {
  int<lower=1> rows;
  int<lower=1> groups;
  array[rows] int<lower=1, upper=groups> group;
  vector[rows] y;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[groups] z;
  real<lower=0> sigma;
}
transformed parameters {
  vector[groups] alpha = mu + tau * z;
}
model {
  mu ~ normal(0, 2);
  tau ~ normal(0, 1);
  z ~ std_normal();
  sigma ~ exponential(1);
  y ~ normal(alpha[group], sigma);
}
