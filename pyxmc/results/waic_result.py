"""What `px.waic` returns. It stands apart because ArviZ is slow to import."""

from arviz_stats.utils import ELPDData


class WAIC(ELPDData):
    """ArviZ's record of an expected log predictive density, for which it has no kind of its own."""

    _kind = "waic"
