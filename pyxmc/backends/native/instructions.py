"""Writing the text of one LLVM function, and the instructions for each of the IR's ops."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

from pyxmc.loops.ir import BOOL, F64, INT, WORD, Type

# A word is held in 64 bits, of which the top 32 are zero. One instruction then gives both halves of a product.
_WORD_MASK = 0xFFFFFFFF
_TYPES = {F64: "double", INT: "i64", WORD: "i64", BOOL: "i1"}


def spell(type: Type | str, width: int = 1) -> str:
    name = type if isinstance(type, str) else _TYPES[type]
    return name if width == 1 else f"<{width} x {name}>"


def constant(number: Any, type: Type, width: int = 1) -> str:
    text = f"0x{struct.pack('>d', number).hex().upper()}" if type is F64 else str(number).lower()
    return text if width == 1 else f"splat ({_TYPES[type]} {text})"


class Text:
    """The lines of one function. `precise` forbids fusing a product with a sum."""

    def __init__(self, declarations: set[str], precise: bool) -> None:
        self.declarations = declarations
        self.contract = "" if precise else "contract "
        self.entry: list[str] = []
        self.lines: list[str] = []
        self._count = 0

    def name(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str) -> str:
        name = self.name()
        self.lines.append(f"  {name} = {instruction}")
        return name

    def at_entry(self, instruction: str) -> str:
        name = self.name()
        self.entry.append(f"  {name} = {instruction}")
        return name

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def call(self, intrinsic: str, returns: str, *args: tuple[str, str]) -> str:
        self.declarations.add(f"declare {returns} @llvm.{intrinsic}({', '.join(type for type, _ in args)})")
        call = f"call {returns} @llvm.{intrinsic}({', '.join(map(' '.join, args))})"
        if returns == "void":
            self.do(call)
            return ""
        return self.let(call)

    def splat(self, scalar: str, type: Type, width: int) -> str:
        vector = spell(type, width)
        first = self.let(f"insertelement {vector} poison, {spell(type)} {scalar}, i64 0")
        return self.let(
            f"shufflevector {vector} {first}, {vector} poison, {spell('i32', width)} zeroinitializer"
        )

    def shuffle(self, vector: str, type: Type | str, width: int, lanes: Sequence[int]) -> str:
        """Some lanes of a vector, as a scalar if there is one."""
        spelled = spell(type, width)
        if len(lanes) == 1:
            return self.let(f"extractelement {spelled} {vector}, i64 {lanes[0]}")
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        return self.let(f"shufflevector {spelled} {vector}, {spelled} poison, <{len(lanes)} x i32> <{mask}>")

    def pieces(self, vector: str, type: Type, width: int, each: int) -> list[str]:
        if width == each:
            return [vector]
        return [self.shuffle(vector, type, width, range(k, k + each)) for k in range(0, width, each)]

    def joined(self, pieces: Sequence[str], type: Type, each: int) -> str:
        """The inverse of `pieces`, for vectors."""
        while len(pieces) > 1:
            spelled, each = spell(type, each), 2 * each
            mask = ", ".join(f"i32 {lane}" for lane in range(each))
            pieces = [
                self.let(f"shufflevector {spelled} {a}, {spelled} {b}, <{each} x i32> <{mask}>")
                for a, b in zip(pieces[::2], pieces[1::2], strict=True)
            ]
        return pieces[0]

    def branch(self, condition: str, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
        labels, end = (self.name("then"), self.name("else")), self.name("end")
        self.do(f"br i1 {condition}, label %{labels[0]}, label %{labels[1]}")
        for label, write in zip(labels, (then, otherwise), strict=True):
            self.label(label)
            write()
            self.do(f"br label %{end}")
        self.label(end)


type Rule = Callable[..., str]  # (text, the type of the operands, the width, *operands) -> the result's name


_CAN_CARRY = ("add", "sub", "mul", "shl")


def _low_word(t: Text, width: int, x: str) -> str:
    return t.let(f"and {spell(WORD, width)} {x}, {constant(_WORD_MASK, WORD, width)}")


def _binary(floating: str, signed: str, unsigned: str | None = None) -> Rule:
    def rule(t: Text, type: Type, width: int, a: str, b: str) -> str:
        instruction = floating if type is F64 else (unsigned or signed) if type is WORD else signed
        if type is WORD and instruction == "mul":  # LLVM forgets the zeros of a value from far away
            a, b = _low_word(t, width, a), _low_word(t, width, b)
        flags = t.contract if instruction in ("fadd", "fsub", "fmul") else ""
        result = t.let(f"{instruction} {flags}{spell(type, width)} {a}, {b}")
        return _low_word(t, width, result) if type is WORD and instruction in _CAN_CARRY else result

    return rule


def _intrinsic(name: str) -> Rule:
    def rule(t: Text, type: Type, width: int, *args: str) -> str:
        spelled = spell(F64, width)
        return t.call(
            f"{name}.{'f64' if width == 1 else f'v{width}f64'}", spelled, *((spelled, a) for a in args)
        )

    return rule


def _on_bits(t: Text, width: int, x: str, *steps: tuple[str, int]) -> str:
    """Integer operations on the bits of a double."""
    if width == 1:  # as a vector, which saves the slow moves to the integer registers and back
        return t.shuffle(_on_bits(t, 2, t.splat(x, F64, 2), *steps), F64, 2, [0])
    bits = t.let(f"bitcast {spell(F64, width)} {x} to {spell(INT, width)}")
    for instruction, operand in steps:
        bits = t.let(f"{instruction} {spell(INT, width)} {bits}, {constant(operand, INT, width)}")
    return t.let(f"bitcast {spell(INT, width)} {bits} to {spell(F64, width)}")


# A whole number added to 2**52 lands in the low bits. AVX2 has no conversion between doubles and i64.
_SHIFTER, _SHIFTER_BITS = 2.0**52, 0x433 << 52


def _power_of_two(t: Text, type: Type, width: int, k: str) -> str:
    biased = t.let(f"fadd {spell(F64, width)} {k}, {constant(_SHIFTER + 1023, F64, width)}")
    return _on_bits(t, width, biased, ("shl", 52))


def _exponent_field(t: Text, type: Type, width: int, x: str) -> str:
    biased = _on_bits(t, width, x, ("lshr", 52), ("and", 0x7FF), ("or", _SHIFTER_BITS))
    return t.let(f"fsub {spell(F64, width)} {biased}, {constant(_SHIFTER + 1023, F64, width)}")


def _is_finite(t: Text, type: Type, width: int, x: str) -> str:
    size = _intrinsic("fabs")(t, type, width, x)
    return t.let(f"fcmp olt {spell(F64, width)} {size}, {constant(float('inf'), F64, width)}")


def _multiply_high(t: Text, type: Type, width: int, a: str, b: str) -> str:
    wide = spell(INT, width)
    a, b = (_low_word(t, width, x) for x in (a, b))
    product = t.let(f"mul {wide} {a}, {b}")
    return t.let(f"lshr {wide} {product}, {constant(32, INT, width)}")


def scale_by_instruction(t: Text, width: int, x: str, k: str) -> str:
    """x 2^k with AVX-512's vscalef."""
    if width == 1:
        return t.shuffle(scale_by_instruction(t, 2, t.splat(x, F64, 2), t.splat(k, F64, 2)), F64, 2, [0])
    each = min(width, 8)
    vector, name = spell(F64, each), f"x86.avx512.mask.scalef.pd.{64 * each}"
    no_mask, usual_rounding = [(vector, "poison"), ("i8", "-1")], ("i32", "4")
    rest = [*no_mask, usual_rounding] if each == 8 else no_mask
    pairs = zip(t.pieces(x, F64, width, each), t.pieces(k, F64, width, each), strict=True)
    return t.joined([t.call(name, vector, (vector, a), (vector, b), *rest) for a, b in pairs], F64, each)


def convert(t: Text, source: Type, target: Type, width: int, x: str) -> str:
    if source is WORD and target is F64:  # AVX2 converts only from 32 bits
        narrow = t.let(f"trunc {spell(WORD, width)} {x} to {spell('i32', width)}")
        return t.let(f"uitofp {spell('i32', width)} {narrow} to {spell(F64, width)}")
    if F64 in (source, target):
        instruction = "fptosi" if source is F64 else "sitofp"
        x = t.let(f"{instruction} {spell(source, width)} {x} to {spell(target, width)}")
    return _low_word(t, width, x) if target is WORD else x


RULES: dict[str, Rule] = {
    "add": _binary("fadd", "add"),
    "subtract": _binary("fsub", "sub"),
    "multiply": _binary("fmul", "mul"),
    "rounded_product": lambda t, type, width, a, b: t.let(f"fmul {spell(F64, width)} {a}, {b}"),
    "divide": _binary("fdiv", "udiv"),
    "remainder": _binary("frem", "urem"),
    "less": _binary("fcmp olt", "icmp slt", "icmp ult"),
    "less_equal": _binary("fcmp ole", "icmp sle", "icmp ule"),
    "equal": _binary("fcmp oeq", "icmp eq"),
    "logical_and": _binary("", "and"),
    "logical_or": _binary("", "or"),
    "bitwise_and": _binary("", "and"),
    "xor": _binary("", "xor"),
    "shift_left": _binary("", "shl"),
    "shift_right": _binary("", "lshr"),
    "multiply_high": _multiply_high,
    "logical_not": lambda t, type, width, x: t.let(
        f"xor {spell(BOOL, width)} {x}, {constant(True, BOOL, width)}"
    ),
    "negative": lambda t, type, width, x: t.let(f"fneg {spell(F64, width)} {x}"),
    "absolute": _intrinsic("fabs"),
    "sqrt": _intrinsic("sqrt"),
    "floor": _intrinsic("floor"),
    "rint": _intrinsic("rint"),
    "copysign": _intrinsic("copysign"),
    "multiply_add": _intrinsic("fmuladd"),
    "is_nan": lambda t, type, width, x: t.let(f"fcmp uno {spell(F64, width)} {x}, {x}"),
    "is_finite": _is_finite,
    "power_of_two": _power_of_two,
    "exponent_field": _exponent_field,
    "mantissa_field": lambda t, type, width, x: _on_bits(
        t, width, x, ("and", (1 << 52) - 1), ("or", 1023 << 52)
    ),
    "high_bits": lambda t, type, width, x: _on_bits(t, width, x, ("and", -(1 << 27))),
}
