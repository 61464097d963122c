// The frame of a fused shader. A chain is one thread, or with WORKGROUP_PER_CHAIN one workgroup.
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

#include "common.glsl"
#include "bits.glsl"
#include "reductions.glsl"
#include "program"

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
