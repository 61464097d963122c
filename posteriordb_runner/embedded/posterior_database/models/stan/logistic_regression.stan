data {
  int<lower=1> rows;
  int<lower=1> columns;
  matrix[rows, columns] X;
  array[rows] int<lower=0, upper=1> y;
}
parameters {
  real alpha;
  vector[columns] beta;
}
model {
  alpha ~ normal(0, 5);
  beta ~ student_t(4, 0, 2.5);
  y ~ bernoulli_logit(alpha + X * beta);
}
