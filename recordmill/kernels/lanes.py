"""LLVM's vectors with Python's operators, for the intrinsics that work on several values at once.

The types are portable: LLVM chooses each processor's instructions for them.
"""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir

from recordmill.kernels.deferred import types
from recordmill.kernels.machine import I32


def operands(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments of an intrinsic, with a pointer to its first item in place of each array."""
    return [
        context.make_array(kind)(context, builder, arg).data
        if isinstance(kind, types.Array)
        else arg
        for kind, arg in zip(signature.args, args, strict=True)
    ]


def operator(for_ints: str, for_floats: str = "") -> Callable[["Lanes", Any], "Lanes"]:
    def apply(left: "Lanes", right: Any) -> "Lanes":
        emit = getattr(left.builder, for_floats if left.holds_floats else for_ints)
        return Lanes(left.builder, emit(left.value, left.filled(right).value))

    return apply


def comparison(sign: str) -> Callable[["Lanes", Any], "Lanes"]:
    def apply(left: "Lanes", right: Any) -> "Lanes":
        emit = left.builder.fcmp_ordered if left.holds_floats else left.builder.icmp_signed
        return Lanes(left.builder, emit(sign, left.value, left.filled(right).value))

    return apply


class Lanes:
    """A vector in the code that `builder` is writing. Comparisons are signed, and give flags."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    __and__, __or__, __xor__ = operator("and_"), operator("or_"), operator("xor")
    __lshift__, __rshift__ = operator("shl"), operator("lshr")
    __add__, __sub__ = operator("add", "fadd"), operator("sub", "fsub")
    __mul__, __truediv__ = operator("mul", "fmul"), operator("sdiv", "fdiv")
    __lt__, __gt__, equals = comparison("<"), comparison(">"), comparison("==")

    @staticmethod
    def load(builder: Any, pointer: Any, element: Any, count: int) -> "Lanes":
        kind = ir.VectorType(element, count)
        pointer = builder.bitcast(pointer, kind.as_pointer())
        return Lanes(builder, builder.load(pointer, typ=kind, align=1))

    @staticmethod
    def of(builder: Any, scalars: list[Any]) -> "Lanes":
        value = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), None)
        for lane, scalar in enumerate(scalars):
            value = builder.insert_element(value, scalar, I32(lane))
        return Lanes(builder, value)

    def store(self, pointer: Any) -> None:
        pointer = self.builder.bitcast(pointer, self.value.type.as_pointer())
        self.builder.store(self.value, pointer, align=1)

    def __len__(self) -> int:
        return self.value.type.count

    def __getitem__(self, lane: int) -> Any:
        return self.builder.extract_element(self.value, I32(lane))

    def __invert__(self) -> "Lanes":
        return self ^ -1

    @property
    def holds_floats(self) -> bool:
        return not isinstance(self.value.type.element, ir.IntType)

    def filled(self, content: Any) -> "Lanes":
        """A vector of this type, from a number, a list of them, or a scalar of the code."""
        if isinstance(content, Lanes):
            return content
        if isinstance(content, ir.Value):
            return Lanes.of(self.builder, [content]).picked([0] * len(self))
        numbers = content if isinstance(content, list) else [content] * len(self)
        return Lanes(self.builder, ir.Constant(self.value.type, numbers))

    def picked(self, lanes: Iterable[int]) -> "Lanes":
        order = list(lanes)
        chosen = ir.Constant(ir.VectorType(I32, len(order)), order)
        return Lanes(self.builder, self.builder.shuffle_vector(self.value, self.value, chosen))

    def cast(self, how: str, element: Any) -> "Lanes":
        """Each lane as another type, by an instruction such as `zext` or `bitcast`."""
        kind = ir.VectorType(element, len(self))
        return Lanes(self.builder, getattr(self.builder, how)(self.value, kind))

    def regrouped(self, bits: int) -> "Lanes":
        """The same bits in lanes of another width."""
        count = len(self) * self.value.type.element.width // bits
        kind = ir.VectorType(ir.IntType(bits), count)
        return Lanes(self.builder, self.builder.bitcast(self.value, kind))

    def where(self, flags: "Lanes", other: Any) -> "Lanes":
        """This vector, with `other` in the lanes that are flagged."""
        chosen = self.builder.select(flags.value, self.filled(other).value, self.value)
        return Lanes(self.builder, chosen)

    def above(self, limit: int) -> "Lanes":
        """Without sign."""
        flags = self.builder.icmp_unsigned(">", self.value, self.filled(limit).value)
        return Lanes(self.builder, flags)

    def bits(self) -> Any:
        """Flags as one integer."""
        return self.builder.bitcast(self.value, ir.IntType(len(self)))

    def none(self) -> Any:
        return self.builder.icmp_unsigned("==", bits := self.bits(), bits.type(0))
