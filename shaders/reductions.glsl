// Reductions over the threads of a workgroup. Each thread gets the same bits, in an order that never changes.

#if WORKGROUP_PER_CHAIN

shared double tree[THREADS];

double tree_reduce(double value, bool maximum) {
    tree[lane] = value;
    barrier();
    [[dont_unroll]] for (int half_width = THREADS / 2; half_width > 0; half_width /= 2) {
        if (lane < half_width) {
            double mine = tree[lane], other = tree[lane + half_width];
            tree[lane] = maximum ? larger(mine, other) : mine + other;
        }
        barrier();
    }
    double result = tree[0];
    barrier();
    return result;
}

bool all_lanes(bool flag) {
    return tree_reduce(flag ? 0.0lf : 1.0lf, false) == 0.0lf;
}

#if MOST_SUBGROUPS > 1

// Several sums share two barriers: offer each, wait, collect each, wait.
// A driver may use subgroups narrower than it reports, so there is room for the narrowest.
shared double partial_sums[SUMS_AT_ONCE * MOST_SUBGROUPS];

void offer_sum(int slot, double value) {
    double total = subgroupAdd(value);
    if (subgroupElect()) partial_sums[slot * MOST_SUBGROUPS + int(gl_SubgroupID)] = total;
}

// Macros and not a loop: Mesa takes one pass over the whole shader for each loop that it unrolls.
#define SUM_1(k) partial_sums[k]
#define SUM_2(k) (SUM_1(k) + SUM_1(k + 1))
#define SUM_4(k) (SUM_2(k) + SUM_2(k + 2))
#define SUM_8(k) (SUM_4(k) + SUM_4(k + 4))
#define SUM_16(k) (SUM_8(k) + SUM_8(k + 8))
#define SUM_32(k) (SUM_16(k) + SUM_16(k + 16))

double collect_sum(int slot) {
    precise double total = SUM_OF_SUBGROUPS(slot * MOST_SUBGROUPS);
    return total;
}

#endif

// The places of subgroups that do not exist stay zero.
void prepare_reductions() {
#if MOST_SUBGROUPS > 1
    for (int k = lane; k < SUMS_AT_ONCE * MOST_SUBGROUPS; k += THREADS) partial_sums[k] = 0.0lf;
    barrier();
#endif
}

#endif
