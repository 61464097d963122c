"""How much is run."""

from dataclasses import dataclass

# A peer's first run is its last if it is this long, and `far_behind` times slower than the best peer's.
LONG_SECONDS = 10


@dataclass(frozen=True)
class Settings:
    """`seeds` is the least. Runs of under a second are noisy and cheap, so they get `seeds_if_short`."""

    cores: int
    draws: int = 1000
    seeds: int = 3
    seeds_if_short: int = 7
    limit: float = 150
    far_behind: float = 3
    small: bool = False

    @property
    def over_time(self) -> str:
        return f"over {self.limit:g} s"
