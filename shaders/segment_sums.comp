// Row k of the result is the sum of the rows order[starts[k]], ..., order[starts[k + 1] - 1] of the source.

layout(local_size_x = 128) in;

layout(push_constant) uniform Dispatch {
    int first_workgroup;
    int segments;
    int width;
} dispatch;

layout(std430, binding = 0) restrict readonly buffer Source { double source[]; };
layout(std430, binding = 1) restrict readonly buffer Table { int table[]; };  // `starts`, and then `order`
layout(std430, binding = 2) restrict writeonly buffer Result { double result[]; };

void main() {
    int place = dispatch.first_workgroup * 128 + int(gl_GlobalInvocationID.x), segment = place / dispatch.width;
    if (segment >= dispatch.segments) return;
    precise double total = 0.0lf;
    for (int k = table[segment]; k < table[segment + 1]; k++) {
        total += source[table[dispatch.segments + 1 + k] * dispatch.width + place % dispatch.width];
    }
    result[place] = total;
}
