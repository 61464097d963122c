// Operations on the bits of a double. A driver may assume away NaN and infinity in arithmetic, but not here.

double from_bits(uint high, uint low) {
    return packDouble2x32(uvec2(low, high));
}

bool is_finite(double x) {
    return (unpackDouble2x32(x).y & 0x7ff00000u) != 0x7ff00000u;
}

bool is_nan(double x) {
    uvec2 bits = unpackDouble2x32(x);
    return ((bits.y & 0x7fffffffu) | uint(bits.x != 0u)) > 0x7ff00000u;
}

double copysign(double size, double sign) {
    uvec2 bits = unpackDouble2x32(size);
    return from_bits((bits.y & 0x7fffffffu) | (unpackDouble2x32(sign).y & 0x80000000u), bits.x);
}

// lavapipe's roundEven takes ties towards zero, and leaves a double above 2^24 as it is.
double rint(double x) {
#if defined(ROUNDS_WELL) && ROUNDS_WELL
    return roundEven(x);
#else
    const double whole_from = 4503599627370496.0lf;  // 2^52
    precise double rounded = (abs(x) + whole_from) - whole_from;
    return abs(x) < whole_from ? copysign(rounded, x) : x;
#endif
}

double power_of_two(double k) {
    return from_bits(uint(int(k) + 1023) << 20, 0u);
}

double exponent_field(double x) {
    return double(int((unpackDouble2x32(x).y >> 20) & 0x7ffu) - 1023);
}

double mantissa_field(double x) {
    uvec2 bits = unpackDouble2x32(x);
    return from_bits((bits.y & 0x000fffffu) | 0x3ff00000u, bits.x);
}

double high_bits(double x) {
    uvec2 bits = unpackDouble2x32(x);
    return from_bits(bits.y, bits.x & 0xf8000000u);
}

uint multiply_high(uint a, uint b) {
    uint high, low;
    umulExtended(a, b, high, low);
    return high;
}

// Mesa turns a product with a literal zero into zero, even of an infinity.
double opaque_zero() {
    return double(dispatch.three - 3);
}

// GLSL's max drops a NaN.
double larger(double a, double b) {
    return a < b || is_nan(b) ? b : a;
}
