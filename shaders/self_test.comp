#version 450
// One workgroup applies each operation to one pair of operands, which come from a buffer so that the
// driver cannot fold them. The host judges the results: see OPERATIONS in runtime/arithmetic.py.

layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Operands { double operands[]; };
layout(std430, binding = 1) writeonly buffer Results { double results[]; };

const uint OPERATIONS = 9u;

void main() {
    uint pair = gl_WorkGroupID.x;
    double a = operands[2u * pair];
    double b = operands[2u * pair + 1u];
    // Compensated sums and argument reduction rely on `precise` to keep this from becoming b.
    precise double rounded_b = (a + b) - a;

    uint row = OPERATIONS * pair;
    results[row] = a + b;
    results[row + 1u] = a * b;
    results[row + 2u] = a / b;
    results[row + 3u] = sqrt(a);
    results[row + 4u] = a * 0.1lf;
    results[row + 5u] = rounded_b;
    results[row + 6u] = a < b ? 1.0lf : 0.0lf;
    results[row + 7u] = a >= b ? 1.0lf : 0.0lf;
    results[row + 8u] = a == b ? 1.0lf : 0.0lf;
}
