// The log density of a normal distribution. GLSL's own log is f32, so it calls the generated one.
double normal_logpdf(double x, double mu, double sigma) {
    double z = (x - mu) / sigma;
    return -0.5lf * (z * z) - f64_log(sigma) - 0.91893853320467274178lf;
}
