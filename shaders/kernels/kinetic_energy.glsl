// One element's share of the kinetic energy. The caller's reduction sums them.
double kinetic_energy(double p, double inv_mass) {
    return 0.5lf * p * (p * inv_mass);
}
