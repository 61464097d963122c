"""The rows of the benchmark."""

from dataclasses import dataclass, replace

from benchmarks.cpu.cases import CASES, Case, hierarchical_logistic, logistic

_QUICK_ROWS = 200


@dataclass(frozen=True)
class Row:
    """`size` is that of simulated data. `target` is the ratio to NumPyro that we aim for.

    NumPyro warms up for `warmup` draws. So do we if `equal_warmup`, and otherwise for as long as we choose.
    """

    model: str
    chains: int
    target: float
    draws: int = 1000
    warmup: int = 500
    equal_warmup: bool = False
    size: tuple[int, int] | None = None
    sampling_target: float | None = None
    native_target: float | None = None

    def case(self) -> Case:
        if self.size is None:
            return CASES[self.model]
        return {"logistic": logistic, "hierarchical_logistic": hierarchical_logistic}[self.model](*self.size)

    def quick(self) -> "Row":
        """Cut down to check that things work."""
        size = self.size and (_QUICK_ROWS, 4)
        return replace(self, chains=min(self.chains, 8), draws=100, warmup=100, size=size)


ROWS = {
    "schools": Row("eight_schools_noncentered", 4096, 10, sampling_target=50),
    "logistic_4": Row("logistic", 4, 8, size=(3000, 8)),
    "logistic_1024": Row("logistic", 1024, 8, size=(3000, 8)),
    "radon": Row("radon_hierarchical_intercept_noncentered", 1024, 8, draws=500, warmup=300),
    "garch": Row("garch11", 1024, 10, draws=500, warmup=300),
    "hmm": Row("hmm_example", 1024, 10, draws=500, warmup=300),
    "wide_4": Row("logistic", 4, 2, 500, 300, equal_warmup=True, size=(100_000, 32)),
    "wide_256": Row("logistic", 256, 2, 300, 200, equal_warmup=True, size=(100_000, 32)),
    "million": Row(
        "hierarchical_logistic", 4, 2, 200, 200, equal_warmup=True, size=(1_000_000, 5000), native_target=10
    ),
}
