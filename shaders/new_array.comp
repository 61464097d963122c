// Fills an array of doubles: from narrower floats, or with uniform random numbers.

layout(local_size_x = 128) in;

layout(push_constant) uniform Dispatch {
    double low;
    double width;
    uvec2 key;
    uint count;
    int exponent_bits;  // 0 for random numbers
    int mantissa_bits;
    int three;
} dispatch;

layout(std430, binding = 0) restrict readonly buffer Narrow { uint words[]; };
layout(std430, binding = 1) restrict writeonly buffer Result { double result[]; };

#include "bits.glsl"

// By the bits, since a device may flush the denormals of a conversion, and need not have 16-bit floats.
double widened(uint k) {
    int m = dispatch.mantissa_bits, e = dispatch.exponent_bits;
    uint bits = m + e == 31 ? words[k] : bitfieldExtract(words[k / 2], 16 * int(k % 2), 16);
    uint mantissa = bitfieldExtract(bits, 0, m), exponent = bitfieldExtract(bits, m, e);
    int shift = max(int(exponent), 1) - ((1 << (e - 1)) - 1) - m;
    uvec2 wide = unpackDouble2x32(double(mantissa | (min(exponent, 1u) << m)) * power_of_two(double(shift)));
    if (exponent == (1u << e) - 1u) wide = uvec2(0u, mantissa == 0u ? 0x7ff00000u : 0x7ff80000u);
    return from_bits(wide.y | (bits >> (m + e) << 31), wide.x);
}

// Philox4x32-10 at the counter (k, 0, 0, 0), and 52 of its bits as a number strictly between 0 and 1.
double uniform_number(uint k) {
    uvec4 x = uvec4(k, 0u, 0u, 0u);
    uvec2 key = dispatch.key;
    for (int round = 0; round < 10; round++) {
        x = uvec4(
            multiply_high(x.z, 0xCD9E8D57u) ^ x.y ^ key.x, x.z * 0xCD9E8D57u,
            multiply_high(x.x, 0xD2511F53u) ^ x.w ^ key.y, x.x * 0xD2511F53u);
        key += uvec2(0x9E3779B9u, 0xBB67AE85u);
    }
    return (double(x.x >> 6) * 67108864.0lf + double(x.y >> 6) + 0.5lf) * power_of_two(-52.0lf);
}

void main() {
    for (uint k = gl_GlobalInvocationID.x; k < dispatch.count; k += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
        if (dispatch.exponent_bits != 0) {
            result[k] = widened(k);
        } else {
            precise double scaled = dispatch.low + dispatch.width * uniform_number(k);
            result[k] = scaled;
        }
    }
}
