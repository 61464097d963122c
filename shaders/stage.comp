// The frame of a stage. In a narrow one a chain is a workgroup. In a wide one a workgroup has CHAIN_LANES chains,
// each on ROW_LANES threads. The generator puts the version, the float controls and its #defines above this text.

#extension GL_EXT_control_flow_attributes : require
#if SUBGROUP_ARITHMETIC
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

layout(local_size_x = THREADS) in;

layout(push_constant) uniform Dispatch {
    int chains;
    int first_workgroup;  // a stage with more workgroups than the device allows is several dispatches
    int ticks;  // 0 in the dispatch that ends a submission, which begins no tick
    int three;  // the number 3, which the compiler cannot see
} dispatch;

#include "common.glsl"
#include "bits.glsl"
#include "reductions.glsl"
#include "declarations"

#if !WORKGROUP_PER_CHAIN

#define ROW_LANES (THREADS / CHAIN_LANES)

int thread;
bool awake;  // whether this thread has a chain, and that chain wants a gradient
shared uint any_awake;

// Reduces each of the first `count` runs of THREADS doubles in `nearby`, to one double for each chain.
void fold(int count, bool maximum) {
    [[dont_unroll]] for (int width = THREADS / 2; width >= CHAIN_LANES; width /= 2) {
        barrier();
        int shift = findLSB(width);
        [[dont_unroll]] for (int job = thread; job < count * width; job += THREADS) {
            int at = (job >> shift) * THREADS + (job & (width - 1));
            double mine = nearby[at], other = nearby[at + width];
            nearby[at] = maximum ? larger(mine, other) : mine + other;
        }
    }
    barrier();
}

#endif

#include "program"

void main() {
    int workgroup = dispatch.first_workgroup + int(gl_WorkGroupID.x);
#if WORKGROUP_PER_CHAIN
    chain = workgroup;
    lane = int(gl_LocalInvocationID.x);
    prepare_reductions();
    program();
#else
    // Workgroups that start together have the same rows, which the first of them brings into the cache.
    thread = int(gl_LocalInvocationID.x);
    lane = thread / CHAIN_LANES;
    int wanted = workgroup % BATCHES * CHAIN_LANES + thread % CHAIN_LANES;
    chain = min(wanted, dispatch.chains - 1);
    awake = wanted == chain && IS_PENDING;
    if (thread == 0) any_awake = 0u;
    barrier();
    if (awake && lane == 0) atomicOr(any_awake, 1u);
    barrier();
    if (any_awake != 0u) program(workgroup / BATCHES);
#endif
    if (!loops_still_run()) CUT_SHORT = 1.0lf;
}
