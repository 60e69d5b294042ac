"""Automatic differentiation: the earlier lessons' rules, applied from a record (lesson 19)."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnlib.arrays import Array, asInput, refuse


@dataclass(frozen=True)
class Rule:
    """`forward(*inputs)` gives Y, and `backward(G, Y, *inputs)` gives a gradient for each input."""

    forward: Callable[..., Any]
    backward: Callable[..., tuple[Any, ...]]


def backThroughSum(G: Array, Y: Array, X: Array, axis: Any, keepdims: bool) -> tuple[Array]:
    return (np.broadcast_to(G if keepdims or axis is None else np.expand_dims(G, axis), X.shape),)


def backThroughIndex(G: Array, Y: Array, X: Array, index: Any) -> tuple[Array]:
    gradient = np.zeros_like(X)
    np.add.at(gradient, index, G)
    return (gradient,)


RULES = {
    "add": Rule(np.add, lambda G, Y, A, B: (G, G)),
    "subtract": Rule(np.subtract, lambda G, Y, A, B: (G, -G)),
    "multiply": Rule(np.multiply, lambda G, Y, A, B: (G * B, G * A)),
    "divide": Rule(np.divide, lambda G, Y, A, B: (G / B, -G * Y / B)),
    "matmul": Rule(np.matmul, lambda G, Y, A, B: (G @ B.mT, A.mT @ G)),
    "negative": Rule(np.negative, lambda G, Y, X: (-G,)),
    "power": Rule(lambda X, p: X**p, lambda G, Y, X, p: (G * p * X ** (p - 1) if p else 0 * G,)),
    "exp": Rule(np.exp, lambda G, Y, X: (G * Y,)),
    "log": Rule(np.log, lambda G, Y, X: (G / X,)),
    "tanh": Rule(np.tanh, lambda G, Y, X: (G * (1 - Y**2),)),
    "relu": Rule(lambda X: np.maximum(X, 0), lambda G, Y, X: (G * (X > 0),)),
    "sum": Rule(np.sum, backThroughSum),
    "reshape": Rule(
        lambda X, shape: X.reshape(shape), lambda G, Y, X, shape: (G.reshape(X.shape),)
    ),
    "swapaxes": Rule(lambda X, axes: X.swapaxes(*axes), lambda G, Y, X, axes: (G.swapaxes(*axes),)),
    "index": Rule(lambda X, index: X[index], backThroughIndex),
}


def undoBroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    """What was copied on the way forward is summed on the way back."""
    gradient = np.sum(gradient, axis=tuple(range(np.ndim(gradient) - len(shape))))
    stretched = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return np.asarray(np.sum(gradient, axis=stretched, keepdims=True))


def apply(operation: str, *operands: "Tensor | ArrayLike", **options: Any) -> "Tensor":
    """Compute one operation of `RULES`, and record how the result was made."""
    if operation not in RULES:
        refuse("apply", f"one of the operations {list(RULES)}", repr(operation))
    # A plain number takes the precision of the tensor beside it.
    dtype = next((each.value.dtype for each in operands if isinstance(each, Tensor)), None)
    inputs = [
        x if isinstance(x, Tensor) else Tensor(asInput("Tensor", x, dtype=dtype)) for x in operands
    ]
    values = [each.value for each in inputs]
    if operation == "matmul" and min(value.ndim for value in values) < 2:
        refuse("Tensor", "at least two axes on each side of @", [value.shape for value in values])
    result = Tensor(RULES[operation].forward(*values, **options))
    result.operation, result.inputs, result.options = operation, inputs, options
    return result


def operator(operation: str, isReflected: bool = False) -> Callable[..., "Tensor"]:
    """A method that applies an operation. In `2 - x`, Python hands the operands over reflected."""
    return lambda *operands: apply(operation, *(operands[::-1] if isReflected else operands))


class Tensor:
    """An array, `value`, that remembers how it was made. `backward` fills in `gradient`."""

    __array_ufunc__ = None  # So that NumPy leaves `array * tensor` to the tensor.

    def __init__(self, value: ArrayLike, name: str = "") -> None:
        self.value, self.name = asInput(self, value), name
        self.gradient: Array | None = None
        self.operation: str | None = None
        self.inputs: list[Tensor] = []
        self.options: dict[str, Any] = {}

    __add__, __radd__ = operator("add"), operator("add", True)
    __sub__, __rsub__ = operator("subtract"), operator("subtract", True)
    __mul__, __rmul__ = operator("multiply"), operator("multiply", True)
    __truediv__, __rtruediv__ = operator("divide"), operator("divide", True)
    __matmul__, __rmatmul__ = operator("matmul"), operator("matmul", True)
    __neg__, exp, log = operator("negative"), operator("exp"), operator("log")
    tanh, relu = operator("tanh"), operator("relu")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def __repr__(self) -> str:
        return f"Tensor({self.value})"

    def __pow__(self, exponent: float) -> "Tensor":
        if not isinstance(exponent, Real):
            refuse(self, "a plain number as the exponent", type(exponent).__name__)
        return apply("power", self, p=float(exponent))

    def __getitem__(self, index: Any) -> "Tensor":
        return apply("index", self, index=index)

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Tensor":
        return apply("sum", self, axis=axis, keepdims=keepdims)

    def mean(self, axis: Any = None, keepdims: bool = False) -> "Tensor":
        total = self.sum(axis, keepdims)
        return total / (self.value.size // total.value.size)

    def reshape(self, *shape: Any) -> "Tensor":
        return apply("reshape", self, shape=shape[0] if len(shape) == 1 else shape)

    def swapaxes(self, first: int, second: int) -> "Tensor":
        return apply("swapaxes", self, axes=(first, second))

    def getTape(self) -> list["Tensor"]:
        """Every tensor that led to this one, each after its inputs. A stack replaces recursion."""
        tape, seen, stack = [], set(), [(self, False)]
        while stack:
            tensor, hasInputsListed = stack.pop()
            if hasInputsListed:
                tape.append(tensor)
            elif tensor not in seen:
                seen.add(tensor)
                stack += [(tensor, True), *((each, False) for each in reversed(tensor.inputs))]
        return tape

    def backward(self, outputGradient: ArrayLike | None = None) -> None:
        """Overwrite the gradient of each tensor on the tape. A single number needs no argument."""
        if outputGradient is None and self.value.size != 1:
            refuse(self, f"an upstream gradient for a result of shape {self.shape}", "none")
        G = np.ones(self.shape) if outputGradient is None else asInput(self, outputGradient)
        if G.shape != self.shape:
            refuse(self, f"a gradient of its own shape {self.shape}", f"shape {G.shape}")
        tape = self.getTape()
        totals = {tensor: np.zeros_like(tensor.value) for tensor in tape}
        totals[self] += G
        for tensor in reversed(tape):
            tensor.gradient = totals[tensor]
            if tensor.operation is not None:
                values = [each.value for each in tensor.inputs]
                backward = RULES[tensor.operation].backward
                gradients = backward(tensor.gradient, tensor.value, *values, **tensor.options)
                for each, gradient in zip(tensor.inputs, gradients, strict=True):
                    totals[each] += undoBroadcast(gradient, each.shape)  # Branches add.
