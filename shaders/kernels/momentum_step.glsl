// A kick of any length.
double momentum_step(double p, double eps, double grad) {
    return fma(eps, grad, p);
}
