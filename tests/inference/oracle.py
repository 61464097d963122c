"""A slow, recursive NUTS that shares no code with the package, only its use of random numbers.

A trajectory is a list of all its states in the order of time, and every U-turn test sums its momenta afresh.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

MOMENTUM, TRAJECTORY, LEAF = range(3)
STEP_JITTER = 0.1


def philox(counter, key):
    (a, b, c, d), (low, high) = counter, key
    for _ in range(10):
        high_a, low_a = divmod(0xD2511F53 * a, 2**32)
        high_c, low_c = divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = high_c ^ b ^ low, low_c, high_a ^ d ^ high, low_a
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return a, b, c, d


@dataclass(frozen=True)
class Stream:
    """The random numbers of one transition of one chain."""

    seed: int
    chain: int
    draw: int

    def words(self, purpose, counter):
        return philox((counter, purpose, self.draw, self.chain), (self.seed % 2**32, self.seed // 2**32))

    def uniforms(self, purpose, counter):
        a, b, c, d = self.words(purpose, counter)
        return [(high // 64 * 2**26 + low // 64 + 0.5) / 2**52 for high, low in ((a, b), (c, d))]

    def normals(self, count):
        pairs = (self.uniforms(MOMENTUM, k) for k in range(count))
        return np.array([math.sqrt(-2 * math.log(u)) * math.sin(math.pi * (v - 0.5)) for u, v in pairs])


@dataclass(frozen=True)
class State:
    point: np.ndarray
    momentum: np.ndarray
    logp: float
    gradient: np.ndarray
    energy: float


@dataclass
class Transition:
    """The inverse metric is `root @ root.T`: a full matrix, where the kernel changes its coordinates."""

    density: Callable
    root: np.ndarray
    step_size: float
    max_depth: int
    stream: Stream
    leaves: list = field(default_factory=list)  # in the order in which they were made
    diverged: bool = False
    endings: set = field(default_factory=set)

    def velocity(self, momentum):
        return self.root @ (self.root.T @ momentum)

    def state(self, point, momentum, kick=0.0):
        logp, gradient = self.density(point)
        momentum = momentum + kick * gradient
        return State(point, momentum, logp, gradient, 0.5 * momentum @ self.velocity(momentum) - logp)

    def leapfrog(self, start, step):
        momentum = start.momentum + step / 2 * start.gradient
        return self.state(start.point + step * self.velocity(momentum), momentum, step / 2)

    def turned(self, states):
        total = sum(state.momentum for state in states)
        return any(self.velocity(end.momentum) @ total <= 0 for end in (states[0], states[-1]))

    def merge_turns(self, left, right):
        tests = [self.turned(states) for states in (left + right, left + right[:1], left[-1:] + right)]
        if any(tests) and not tests[0]:
            self.endings.add("only a test across the halves")
        return any(tests)

    def subtree(self, start, step, depth):
        """The 2**depth states after `start`, in the order of time. None if they diverge or turn."""
        if depth == 0:
            leaf = self.leapfrog(start, step)
            self.leaves.append(leaf)
            finite = np.isfinite([leaf.logp, *leaf.gradient]).all()
            self.diverged = not (finite and leaf.energy - self.initial.energy <= 1000)
            return None if self.diverged else [leaf]
        inner = self.subtree(start, step, depth - 1)
        outer = inner and self.subtree(inner[-1 if step > 0 else 0], step, depth - 1)
        if outer is None:
            return None
        left, right = (inner, outer) if step > 0 else (outer, inner)
        return None if self.merge_turns(left, right) else left + right

    def log_weight(self, states):
        return np.logaddexp.reduce([self.initial.energy - state.energy for state in states])

    def proposal(self, count):
        """One of the newest `count` leaves in proportion to its weight: each may replace the one so far."""
        first = len(self.leaves) - count
        for number in reversed(range(first, len(self.leaves))):
            share = self.log_weight([self.leaves[number]]) - self.log_weight(self.leaves[first : number + 1])
            if self.stream.uniforms(LEAF, number)[0] < math.exp(share):
                return self.leaves[number]
        raise AssertionError("The first leaf has all of the weight so far.")

    def run(self, point):
        """The next point, and the statistics of the transition."""
        momentum = np.linalg.solve(self.root.T, self.stream.normals(len(point)))
        chosen = self.initial = self.state(point, momentum)
        step = self.step_size * (1 + STEP_JITTER * (2 * self.stream.uniforms(TRAJECTORY, 0)[1] - 1))
        trajectory, depth, stopped = [chosen], 0, False
        while depth < self.max_depth and not stopped:
            forwards = self.stream.words(TRAJECTORY, 0)[0] >> depth & 1
            new = self.subtree(trajectory[-1 if forwards else 0], step if forwards else -step, depth)
            if new is None:
                self.endings.add("divergence" if self.diverged else "turn inside a subtree")
                stopped = True
                break
            favour = min(0.0, self.log_weight(new) - self.log_weight(trajectory))
            if self.stream.uniforms(LEAF, len(self.leaves) - 1)[1] < math.exp(favour):
                chosen = self.proposal(len(new))
            left, right = (trajectory, new) if forwards else (new, trajectory)
            trajectory, depth, stopped = left + right, depth + 1, self.merge_turns(left, right)
            if stopped:
                self.endings.add("turn of the whole")
        if not stopped:
            self.endings.add("maximum depth")
        sound = self.leaves[:-1] if self.diverged else self.leaves
        accepted = sum(math.exp(min(0.0, self.initial.energy - leaf.energy)) for leaf in sound)
        return chosen.point, {
            "lp": chosen.logp,
            "acceptance_rate": accepted / len(self.leaves),
            "step_size": step,
            "tree_depth": depth,
            "n_steps": len(self.leaves),
            "diverging": self.diverged,
            "energy": chosen.energy,
            "energy_error": chosen.energy - self.initial.energy,
            "reached_max_treedepth": not stopped,
        }
