// Reductions over the threads of a workgroup. Each thread gets the same bits, in an order that never changes.

#if WORKGROUP_PER_CHAIN

shared double tree[THREADS];

double tree_reduce(double value, bool maximum) {
    tree[lane] = value;
    synchronise();
    [[unroll]] for (int half_width = THREADS / 2; half_width > 0; half_width /= 2) {
        if (lane < half_width) {
            double mine = tree[lane], other = tree[lane + half_width];
            tree[lane] = maximum ? larger(mine, other) : mine + other;
        }
        synchronise();
    }
    double result = tree[0];
    synchronise();
    return result;
}

bool all_lanes(bool flag) {
    return tree_reduce(flag ? 0.0lf : 1.0lf, false) == 0.0lf;
}

#if SUBGROUP_ARITHMETIC

// Several sums share two barriers: offer each, synchronise, collect each, synchronise.
// A driver may use subgroups narrower than it reports, so there is room for the narrowest.
#define MOST_SUBGROUPS (THREADS / NARROWEST_SUBGROUP)
shared double partial_sums[SUMS_AT_ONCE * MOST_SUBGROUPS];

void offer_sum(int slot, double value) {
    double total = subgroupAdd(value);
    if (subgroupElect()) partial_sums[slot * MOST_SUBGROUPS + int(gl_SubgroupID)] = total;
}

double collect_sum(int slot) {
    precise double total = partial_sums[slot * MOST_SUBGROUPS];
    [[unroll]] for (int k = 1; k < MOST_SUBGROUPS; k++) {
        if (k < int(gl_NumSubgroups)) total += partial_sums[slot * MOST_SUBGROUPS + k];
    }
    return total;
}

#endif
#endif
