// What every frame has after its push constants.

int chain;
int lane;

// Where element k of this chain is, when chains take turns to hold `block` elements. With a block of 1,
// neighbouring threads touch neighbouring doubles.
#define INTERLEAVED(k, block) (((uint(k) / (block)) * uint(dispatch.chains) + uint(chain)) * (block) + uint(k) % (block))

// By itself, barrier() orders only shared memory. This orders the device's too.
void synchronise() {
#if MEMORY_MODEL
    // In that model, a fence before the barrier would release the writes, and nothing would acquire them.
    const int both = gl_StorageSemanticsBuffer | gl_StorageSemanticsShared;
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, both, gl_SemanticsAcquireRelease);
#else
    groupMemoryBarrier();
    barrier();
#endif
}

// lavapipe silently cuts every loop short once an invocation has used up its iterations.
bool loops_still_run() {
    int value = dispatch.three;
    [[dont_unroll]] for (int k = 0; k < dispatch.three; k++) value = value * value % 1009;
    return value == 507;
}
