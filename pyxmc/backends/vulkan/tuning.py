"""The constants of the layouts, and of the choice between them. None changes what is sampled."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The defaults suit a GPU of about 130 multiprocessors, on which a dispatch costs 2 to 3 µs."""

    multiprocessors: int = 132
    shared_bytes: int = 48 * 1024  # at most, for all the workgroups on one of them
    rows_at_once: int = 4  # of a long loop, that a thread reads before it waits for any
    steps_at_once: int = 4  # the same, of a scan
    chains_an_element: int = 2048  # of the longest axis, from which each chain has only a thread
    # A driver's time to compile grows faster than the code, so a graph of more nodes is cut into small stages.
    most_fused_nodes: int = 5000

    # Stages are chosen if a gradient has this many operations outside its serial loops,
    least_operations: int = 2**20
    # unless there are chains enough to fill the GPU, and the data fit in a multiprocessor's cache.
    chains_to_fill_a_gpu: int = 512
    cached_data_bytes: int = 2**18

    # Wide stages, in which a loop runs over the whole GPU.
    least_wide_work: int = 2**18  # instructions for one chain. A shorter loop stays in the chain's workgroup.
    threads: int = 256  # in a workgroup: a power of two
    workgroups: int = 1056  # to aim for, over all chains
    chain_lanes: int = 32  # the most chains that share a workgroup, and so its reads of the data
    sums_a_row: int = 3  # a thread takes one row more for this many sums, to pay for adding them up
    least_lanes_to_tile: int = 8  # chains in a workgroup, from which the data pass through shared memory
    wide_shared_bytes: int = 32 * 1024  # of a workgroup, for its tile and then for its sums
    sums_at_once: int = 16  # that a workgroup adds up together
    fewest_rows_to_sort: int = 2**16  # by the groups of a scatter
    piece: int = 16  # the terms of a scatter that one thread adds
    longest_serial_sum: int = 256  # a longer sum by one thread is cut up, if threads are idle

    # Narrow stages, in which a chain has one workgroup.
    wide_speedup: int = 1500  # an estimate: operations by the whole GPU, in the time of one in such a stage
    chain_threads: int = 512  # at most

    # The host.
    most_statements: int = 20_000  # of the density in one shader, where it can be cut
    most_ticks: int = 256  # in one submission
