// A weighted sum over chains of one vector of their state. A workgroup makes one element, in a tree of fixed shape.

layout(local_size_x = 128) in;

layout(push_constant) uniform Dispatch {
    uint first_workgroup;
    uint chains;
    uint offset;  // of the vector in a chain's state
    uint block;  // as in INTERLEAVED of common.glsl
} dispatch;

layout(std430, binding = 0) restrict readonly buffer State { double state[]; };
layout(std430, binding = 1) restrict readonly buffer Weights { double weights[]; };
layout(std430, binding = 2) restrict writeonly buffer Result { double result[]; };

shared double tree[128];

void main() {
    uint element = dispatch.first_workgroup + gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;
    uint k = dispatch.offset + element;
    precise double total = 0.0lf;
    for (uint chain = lane; chain < dispatch.chains; chain += 128u) {
        uint place = (k / dispatch.block * dispatch.chains + chain) * dispatch.block + k % dispatch.block;
        if (weights[chain] != 0.0lf) total += weights[chain] * state[place];  // a chain left out may hold NaN
    }
    tree[lane] = total;
    for (uint width = 64u; width > 0u; width /= 2u) {
        barrier();
        if (lane < width) tree[lane] += tree[lane + width];
    }
    if (lane == 0u) result[element] = tree[0];
}
