// The frame of every generated shader. A chain is one thread, or with WORKGROUP_PER_CHAIN one workgroup.
// The generator puts the version, the float controls and its #defines above this text.

#extension GL_EXT_control_flow_attributes : require
#if SUBGROUP_ARITHMETIC
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

layout(local_size_x = THREADS) in;

layout(push_constant) uniform Dispatch {
    int chains;
    int ticks;
    int serial;  // never 0, and different from that of the dispatch before
    int three;  // the number 3, which the compiler cannot see
} dispatch;

layout(std430, binding = 0) writeonly buffer Status { int status[]; };

int chain;
int lane;

// Where element k of this chain is, when chains take turns to hold `block` elements. With a block of 1,
// neighbouring threads touch neighbouring doubles.
#define INTERLEAVED(k, block) (((uint(k) / (block)) * uint(dispatch.chains) + uint(chain)) * (block) + uint(k) % (block))

void synchronise() {
    groupMemoryBarrier();
    barrier();
}

#include "bits.glsl"
#include "reductions.glsl"
#include "program"

// lavapipe silently cuts every loop short once an invocation has used up its iterations.
bool loops_still_run() {
    int value = dispatch.three;
    [[dont_unroll]] for (int k = 0; k < dispatch.three; k++) value = value * value % 1009;
    return value == 507;
}

void main() {
#if WORKGROUP_PER_CHAIN
    chain = int(gl_WorkGroupID.x);
    lane = int(gl_LocalInvocationID.x);
    prepare_reductions();
#else
    chain = int(gl_GlobalInvocationID.x);
    lane = 0;
    if (chain >= dispatch.chains) return;
#endif
    bool finished = program();
    bool sound = loops_still_run();
#if WORKGROUP_PER_CHAIN
    sound = all_lanes(sound);
#endif
    if (lane == 0) status[chain] = sound ? 2 * dispatch.serial + int(finished) : 0;
}
