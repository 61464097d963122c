// The half kick that opens a leapfrog step.
double leapfrog_momentum_half(double p, double half_eps, double grad) {
    return fma(half_eps, grad, p);
}
