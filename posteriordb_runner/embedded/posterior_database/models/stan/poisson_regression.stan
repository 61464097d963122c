data {
  int<lower=1> rows;
  int<lower=1> columns;
  matrix[rows, columns] X;
  vector<lower=0>[rows] exposure;
  array[rows] int<lower=0> y;
}
parameters {
  real alpha;
  vector[columns] beta;
}
model {
  alpha ~ normal(0, 5);
  beta ~ normal(0, 1);
  y ~ poisson_log(log(exposure) + alpha + X * beta);
}
