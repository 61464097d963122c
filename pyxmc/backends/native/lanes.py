"""Values across the lanes of a vectorised loop, the loads and stores that they allow, and their reduction."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pyxmc.backends.native.instructions import RULES, Text, constant, spell
from pyxmc.loops.grouping import RUN
from pyxmc.loops.ir import BOOL, F64, INT, Type


@dataclass(frozen=True, slots=True)
class Operand:
    """With a `stride`, `name` is a scalar and lane k holds it plus k strides. With none, it is a vector."""

    name: str
    type: Type
    stride: int | None = 0
    number: object = None  # if it is a constant
    runs: Runs | None = None


@dataclass(frozen=True, slots=True)
class Runs:
    """Of a vector of indices: whether they are equal within each run of lanes, and the first of each run."""

    hold: str
    heads: tuple[str, ...]


class Lanes:
    """The lanes now running: `width` of them, of which only those in `mask` may touch memory."""

    def __init__(self, text: Text, width: int = 1, mask: str | None = None) -> None:
        self.text, self.width, self.mask = text, width, mask

    def vector(self, x: Operand) -> str:
        t, width = self.text, self.width
        if width == 1 or x.stride is None:
            return x.name
        spread = t.splat(x.name, x.type, width) if x.number is None else constant(x.number, x.type, width)
        if x.stride == 0:
            return spread
        steps = ", ".join(f"i64 {lane * x.stride}" for lane in range(width))
        return t.let(f"add {spell(INT, width)} {spread}, <{steps}>")

    def masked(self, type: Type, active: str, otherwise: str) -> str:
        if self.mask is None:
            return active
        spelled = spell(type, self.width)
        return self.text.let(
            f"select {spell(BOOL, self.width)} {self.mask}, {spelled} {active}, {spelled} {otherwise}"
        )

    def narrowed(self, condition: str) -> Lanes:
        return Lanes(self.text, self.width, self.masked(BOOL, condition, "zeroinitializer"))

    def any(self) -> str:
        width = self.width
        return self.text.call(f"vector.reduce.or.v{width}i1", "i1", self._mask_argument())

    def _mask_argument(self) -> tuple[str, str]:
        return spell(BOOL, self.width), self.mask or constant(True, BOOL, self.width)

    def _pointers(self, element: str, base: str, index: Operand) -> tuple[str, str]:
        offsets = f"{spell(INT, self.width)} {self.vector(index)}"
        return spell("ptr", self.width), self.text.let(f"getelementptr {element}, ptr {base}, {offsets}")

    def _pointer(self, element: str, base: str, index: str) -> str:
        return self.text.let(f"getelementptr {element}, ptr {base}, i64 {index}")

    def prefetch(self, base: str, index: Operand, ahead: str) -> None:
        pointer = self._pointer("double", self._pointer("double", base, index.name), ahead)
        # For reading, into the second-level cache, as data.
        self.text.call("prefetch.p0", "void", ("ptr", pointer), ("i32", "0"), ("i32", "2"), ("i32", "1"))

    def _runs(self, base: str, index: Operand, loaded: str) -> Runs:
        """`pyxmc.loops.grouping` orders rows so that they mostly hold. It is checked, so any order is right."""
        t, width, first = self.text, self.width, self._pointer("i32", base, index.name)
        spread = t.shuffle(loaded, "i32", width, [lane - lane % RUN for lane in range(width)])
        equal = t.let(f"icmp eq {spell('i32', width)} {loaded}, {spread}")
        hold = t.call(f"vector.reduce.and.v{width}i1", "i1", (spell(BOOL, width), equal))
        heads = (t.let(f"load i32, ptr {self._pointer('i32', first, str(k))}") for k in range(0, width, RUN))
        return Runs(hold, tuple(t.let(f"sext i32 {head} to i64") for head in heads))

    def _load_runs(self, base: str, index: Operand, runs: Runs) -> Operand:
        t, vector = self.text, spell(F64, self.width)
        slot = t.at_entry(f"alloca {vector}")

        def by_run() -> None:
            heads = [Lanes(t).load(base, Operand(head, INT), F64).name for head in runs.heads]
            t.do(f"store {vector} {t.joined([t.splat(x, F64, RUN) for x in heads], F64, RUN)}, ptr {slot}")

        def by_lane() -> None:
            t.do(f"store {vector} {self.load(base, replace(index, runs=None), F64).name}, ptr {slot}")

        t.branch(runs.hold, by_run, by_lane)
        return Operand(t.let(f"load {vector}, ptr {slot}"), F64, None)

    def _accumulate_runs(self, base: str, runs: Runs, value: Operand) -> None:
        t, width, sums = self.text, self.width, self.vector(value)
        while width > len(runs.heads):
            even, odd = (t.shuffle(sums, F64, width, range(k, width, 2)) for k in (0, 1))
            width //= 2
            sums = t.let(f"fadd {spell(F64, width)} {even}, {odd}")
        for head, term in zip(runs.heads, t.pieces(sums, F64, width, 1), strict=True):
            Lanes(t).accumulate(base, Operand(head, INT), Operand(term, F64))

    def load(self, base: str, index: Operand, type: Type) -> Operand:
        if index.runs is not None and type is F64:
            return self._load_runs(base, index, index.runs)
        t, width = self.text, 1 if index.stride == 0 else self.width
        element, suffix, size = ("double", "f64", "8") if type is F64 else ("i32", "i32", "4")
        vector = spell(element, width)
        rest = (("i32", size), self._mask_argument(), (vector, "zeroinitializer"))
        if index.stride == 0 or (index.stride == 1 and self.mask is None):
            name = t.let(f"load {vector}, ptr {self._pointer(element, base, index.name)}, align {size}")
        elif index.stride == 1:
            pointer = ("ptr", self._pointer(element, base, index.name))
            name = t.call(f"masked.load.v{width}{suffix}.p0", vector, pointer, *rest)
        else:
            name = t.call(
                f"masked.gather.v{width}{suffix}.v{width}p0",
                vector,
                self._pointers(element, base, index),
                *rest,
            )
        runs = None
        if type is INT:
            if index.stride == 1 and self.mask is None and width >= RUN:
                runs = self._runs(base, index, name)
            name = t.let(f"sext {vector} {name} to {spell(INT, width)}")
        return Operand(name, type, 0 if width == 1 else None, runs=runs)

    def store(self, base: str, index: Operand, value: Operand) -> None:
        t, width = self.text, self.width
        vector = (spell(F64, width), self.vector(value))
        rest = (("i32", "8"), self._mask_argument())
        if width == 1 or (index.stride == 1 and self.mask is None):
            t.do(f"store {' '.join(vector)}, ptr {self._pointer('double', base, index.name)}, align 8")
        elif index.stride == 1:
            t.call(
                f"masked.store.v{width}f64.p0",
                "void",
                vector,
                ("ptr", self._pointer("double", base, index.name)),
                *rest,
            )
        else:
            t.call(
                f"masked.scatter.v{width}f64.v{width}p0",
                "void",
                vector,
                self._pointers("double", base, index),
                *rest,
            )

    def accumulate(self, base: str, index: Operand, value: Operand) -> None:
        t, width = self.text, self.width
        if width == 1 or index.stride:  # no two lanes meet
            old = self.load(base, index, F64).name
            total = t.let(f"fadd {spell(F64, width)} {old}, {self.vector(value)}")
            self.store(base, index, Operand(total, F64, None))
            return
        if index.stride == 0:
            total = across_lanes(t, "sum", width, self.masked(F64, self.vector(value), "zeroinitializer"))
            Lanes(t).accumulate(base, index, Operand(total, F64))
            return
        if (runs := index.runs) is not None and self.mask is None:
            t.branch(
                runs.hold,
                lambda: self._accumulate_runs(base, runs, value),
                lambda: self.accumulate(base, replace(index, runs=None), value),
            )
            return
        places = self.vector(index)
        if self.mask is not None:
            # Lanes that are off add zero to the first lane's place. Any other may be in another thread's hands.
            places = self.masked(INT, places, t.shuffle(places, INT, width, [0] * width))
        values = self.masked(F64, self.vector(value), "zeroinitializer")
        for lane in range(width):
            place = t.let(f"extractelement {spell(INT, width)} {places}, i64 {lane}")
            term = t.let(f"extractelement {spell(F64, width)} {values}, i64 {lane}")
            Lanes(t).accumulate(base, Operand(place, INT), Operand(term, F64))


def combine(t: Text, kind: str, width: int, a: str, b: str) -> str:
    """Two partial results of an `ir.Reduction` of this kind, as one."""
    if kind == "sum":
        return RULES["add"](t, F64, width, a, b)
    if kind == "log_product":
        # (1 + a)(1 + b) - 1, which keeps the digits of a product that is close to 1.
        factor = RULES["add"](t, F64, width, b, constant(1.0, F64, width))
        return RULES["multiply_add"](t, F64, width, a, factor, b)
    takes_b = RULES["logical_or"](
        t, BOOL, width, RULES["less"](t, F64, width, a, b), RULES["is_nan"](t, F64, width, b)
    )
    return t.let(f"select {spell(BOOL, width)} {takes_b}, {spell(F64, width)} {b}, {spell(F64, width)} {a}")


def across_lanes(t: Text, kind: str, width: int, lanes: str) -> str:
    """Halves are combined in turn: a fixed order, so that results repeat."""
    while width > 1:
        lanes, width = combine(t, kind, width // 2, *t.pieces(lanes, F64, width, width // 2)), width // 2
    return lanes
