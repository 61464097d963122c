"""Offering each likelihood to the rewrites that shorten its loop over rows."""

from __future__ import annotations

from pyxmc.graph import Node
from pyxmc.modelling.factors import Term
from pyxmc.modelling.layout import Layout
from pyxmc.modelling.rewrites.collapsing import collapse_rows
from pyxmc.modelling.rewrites.sufficient import sufficient_statistics
from pyxmc.modelling.variables import Variable

_FEWEST_ROWS = 32  # a shorter loop is a few vector instructions, and not worth a look


def shorten_likelihoods(layout: Layout) -> tuple[list[Node], tuple[str, ...]]:
    """The total of each summand, and the names of the rewrites that went into them.

    The layout keeps the totals as written, so that errors can name the user's rows.
    """
    marginalised = {term for marginal in layout.marginals for term in marginal.terms}
    totals, applied = [], set()
    for summand in layout.summands:
        total = summand.total
        for term in summand.terms:
            if term in marginalised or not _is_long_likelihood(term):
                continue
            if (shorter := sufficient_statistics(term, layout.factors)) is not None:
                total = layout.of_position(shorter)
                applied.add("sufficient_statistics")
            elif (shorter := collapse_rows(total, term.node.shape[0])) is not None:
                total = shorter
                applied.add("collapse_rows")
        totals.append(total)
    return totals, tuple(sorted(applied))


def _is_long_likelihood(term: Term) -> bool:
    node, source = term.node, term.source
    is_prior = isinstance(source, Variable) and source.observed is None
    return not is_prior and not node.constant and node.size > 1 and node.shape[0] >= _FEWEST_ROWS
