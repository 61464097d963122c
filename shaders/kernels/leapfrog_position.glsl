// The drift of a leapfrog step.
double leapfrog_position(double q, double eps, double p) {
    return fma(eps, p, q);
}
