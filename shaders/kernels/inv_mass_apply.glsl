// The velocity under a diagonal metric.
double inv_mass_apply(double p, double inv_mass) {
    return p * inv_mass;
}
