"""Joins a kernel's consecutive vector statements into one loop."""

from __future__ import annotations

from dataclasses import replace

from pyxmc.loops import dataflow, ir
from pyxmc.loops.ir import Block, Parallel, Statement, Value, Variable


def fuse_aligned_loops(block: Block) -> Block:
    """Aligned loops of one extent may join, since no iteration of one touches another iteration's elements."""
    done: Block = []
    loop: Parallel | None = None
    after: Block = []  # scalar statements that need the open loop's results, and so must follow it
    late: set[Value | Variable] = set()  # what the open loop and those statements define

    def close() -> None:
        nonlocal loop
        done.extend([loop, *after] if loop else [])
        loop = None
        after.clear()
        late.clear()

    for statement in block:
        for inner in ir.blocks_of(statement):
            inner[:] = fuse_aligned_loops(inner)
        if isinstance(statement, Parallel) and statement.aligned:
            if loop and statement.extent is loop.extent and late.isdisjoint(_uses(statement)):
                dataflow.substitute([statement], {statement.index: loop.index})
                loop.body += statement.body
                loop.reductions += statement.reductions
            else:
                close()
                loop = replace(statement)
            late.update(reduction.result for reduction in statement.reductions)
        elif loop and isinstance(statement, ir.Assign):
            after.append(statement)
            late.add(statement.variable)
        elif loop and isinstance(statement, Value) and statement.op != "load":
            if late.isdisjoint(_uses(statement)):
                done.append(statement)
            else:
                after.append(statement)
                late.add(statement)
        else:
            close()
            done.append(statement)
    close()
    return done


def _uses(statement: Statement) -> list[Value | Variable]:
    return [*dataflow.free_values([statement]), *dataflow.variables([statement])]
