"""One sample going forward and backward through a tiny network, a step at a time (lesson 06)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from nnlib.arrays import Array
from nnlib.course.matrices import Matrix, drawMatrices, formatNumber
from nnlib.course.style import GRADIENT, INK, NEUTRAL, PARAMETER, VALUE, tint
from nnlib.losses import MSELoss

NAMES = "XAHYL"
LAYER_NAMES = ("linear  (W, b)", "ReLU", "linear  (V, c)", "loss")
COLUMNS = (0.55, 3.75, 5.55, 8.0, 9.55)  # Where each array stands in the diagram.
FAINT = "#cccccc"


@dataclass
class Step:
    layer: int  # The position of the layer at work; the loss is last.
    isBackward: bool
    remark: str
    formula: str
    items: list[Matrix | str]
    findsParameters: bool = False


@dataclass
class Trace:
    """Everything that one forward and one backward pass computed."""

    values: list[Array]
    gradients: list[Array]
    weights: dict[int, tuple[Array, Array]]  # By position: the weights and their gradient.
    steps: list[Step]


def traceNetwork(model: Any, X: Array, T: Array) -> Trace:
    """Run one sample through a model of linear, ReLU and linear layers, and the squared error."""
    values, loss = [X], MSELoss()
    for layer in model.layers:
        values.append(layer.forward(values[-1]))
    values.append(np.array([[loss.forward(values[-1], T)]]))
    gradients = [loss.backward()]
    for layer in reversed(model.layers):
        gradients.insert(0, layer.backward(gradients[0]))
    W, b, V, c = (each.copy() for each in model.getParameters())
    gradW, _, gradV, _ = (each.copy() for each in model.getGradients())

    x, a, h, y, total = (Matrix(name, each) for name, each in zip(NAMES, values, strict=True))
    dx, da, dh, dy = (
        Matrix(f"∂L/∂{name}", each, GRADIENT) for name, each in zip(NAMES, gradients, strict=False)
    )
    miss = Matrix("Y − T", values[3] - T)

    def parameter(name: str, array: Array) -> Matrix:
        return Matrix(name, array, PARAMETER)

    def result(matrix: Matrix) -> list[Matrix | str]:
        return ["=", Matrix(matrix.title, matrix.values, matrix.color, np.s_[:])]

    steps = [
        Step(0, False, "The first layer mixes the inputs, and keeps X for later.",
             "A = X W + b", [x, "×", parameter("W", W), "+", parameter("b", b), *result(a)]),
        Step(1, False, "ReLU turns what is negative into 0, and keeps A for later.",
             "H = max(0, A)", [a, "→", result(h)[1]]),
        Step(2, False, "The last layer mixes the hidden units, and keeps H for later.",
             "Y = H V + c", [h, "×", parameter("V", V), "+", parameter("c", c), *result(y)]),
        Step(3, False, f"The loss scores Y against the target T = {formatNumber(T.item())}.",
             "L = (Y − T)²", [miss, "×", miss, *result(total)]),
        Step(3, True, "The loss needs no upstream gradient: it starts the way back.",
             "∂L/∂Y = 2 (Y − T)", [Matrix("", [[2]], NEUTRAL), "×", miss, *result(dy)]),
        Step(2, True, "The H that was kept meets the gradient that has just arrived.",
             "∂L/∂V = Hᵀ (∂L/∂Y)       ∂L/∂c = ∂L/∂Y",
             [Matrix("Hᵀ", values[2].T), "×", dy, *result(Matrix("∂L/∂V", gradV, GRADIENT))], True),
        Step(2, True, "The gradient goes back along the weights that carried H forward.",
             "∂L/∂H = (∂L/∂Y) Vᵀ", [dy, "×", parameter("Vᵀ", V.T), *result(dh)]),
        Step(1, True, "ReLU lets the gradient through only where A was positive.",
             "∂L/∂A = (∂L/∂H) ⊙ [A > 0]", [dh, "⊙", Matrix("A > 0", values[1] > 0), *result(da)]),
        Step(0, True, "The X that was kept meets the gradient that has just arrived.",
             "∂L/∂W = Xᵀ (∂L/∂A)       ∂L/∂b = ∂L/∂A",
             [Matrix("Xᵀ", X.T), "×", da, *result(Matrix("∂L/∂W", gradW, GRADIENT))], True),
        Step(0, True, "Each input fed every hidden unit, so its branches add.",
             "∂L/∂X = (∂L/∂A) Wᵀ", [da, "×", parameter("Wᵀ", W.T), *result(dx)]),
    ]  # fmt: skip
    return Trace(values, gradients, {0: (W, gradW), 2: (V, gradV)}, steps)


def drawStep(figure: Figure, trace: Trace, number: int) -> None:
    """The network as it stands after step `number`, counted from 1, and that step's arithmetic."""
    step = trace.steps[number - 1]
    color = GRADIENT if step.isBackward else VALUE
    diagram, arithmetic = figure.add_axes((0, 0.39, 1, 0.52)), figure.add_axes((0, 0.01, 1, 0.29))
    direction = "Backward" if step.isBackward else "Forward"
    figure.text(0.025, 0.945, f"{number}  {direction}", color=color, size=13, weight="bold")
    figure.text(0.22, 0.945, step.remark, size=11.5)
    figure.text(0.5, 0.335, step.formula, size=14, ha="center", va="center", color=color)

    diagram.set(xlim=(0, 10.1), ylim=(-1.8, 2.05))
    diagram.set_axis_off()
    left, right = COLUMNS[step.layer : step.layer + 2]
    band = FancyBboxPatch((left - 0.3, -1.65), right - left + 0.6, 3.55, "round,pad=0.12")
    band.set(facecolor=tint(color, 0.09), edgecolor="none", zorder=0)
    diagram.add_patch(band)
    for position in range(len(LAYER_NAMES)):
        drawLayer(diagram, trace, position, step)
    for column in range(len(NAMES)):
        drawColumn(diagram, trace, column, step)

    drawMatrices(arithmetic, step.items, fontSize=10)
    middle = sum(arithmetic.get_xlim()) / 2  # One scale for every step, so that nothing jumps.
    arithmetic.set(xlim=(middle - 8.5, middle + 8.5), ylim=(1.55, -2.2))


def findHeights(values: Array) -> Array:
    return 1.1 * ((values.size - 1) / 2 - np.arange(values.size))


def drawLayer(axes: Axes, trace: Trace, position: int, step: Step) -> None:
    """A layer's name and connections. A weight's label gives way to its gradient on that step."""
    isActive, color = position == step.layer, GRADIENT if step.isBackward else VALUE
    left, right = COLUMNS[position : position + 2]
    starts, ends = (findHeights(each) for each in trace.values[position : position + 2])
    name = LAYER_NAMES[position]
    if isActive:
        name = f"← {name}" if step.isBackward else f"{name} →"
    style: dict[str, Any] = {"color": color, "weight": "bold"} if isActive else {"color": NEUTRAL}
    axes.text((left + right) / 2, 1.72, name, ha="center", va="center", **style)

    hasWeights = position in trace.weights
    pairs = [(i, j) for i, j in np.ndindex(len(starts), len(ends)) if hasWeights or i == j]
    lines = [np.array([(left, starts[i]), (right, ends[j])]) for i, j in pairs]
    isShut = [
        position == 1 and (step.isBackward or step.layer >= 1) and trace.values[1][0, i] <= 0
        for i, _ in pairs
    ]
    axes.add_collection(
        LineCollection(
            lines,
            colors=tint(color, 0.7) if isActive else FAINT,
            linewidths=2 if isActive else 1.2,
            linestyles=[":" if each else "-" for each in isShut],
            zorder=1,
        )
    )
    if not hasWeights:
        return
    showsGradient = isActive and step.findsParameters
    numbers = trace.weights[position][showsGradient]
    along = 0.72 if len(ends) > 1 else 0.45  # Clear of the places where lines cross.
    for i, j in pairs:
        axes.text(
            left + along * (right - left),
            starts[i] + along * (ends[j] - starts[i]),
            formatNumber(numbers.item(i, j)),
            ha="center",
            va="center",
            size=9,
            weight="bold",
            color="white" if showsGradient else INK,
            bbox={
                "boxstyle": "round,pad=0.18",
                "facecolor": GRADIENT if showsGradient else tint(PARAMETER, 0.3),
                "edgecolor": "none",
            },
        )


def drawColumn(axes: Axes, trace: Trace, column: int, step: Step) -> None:
    """An array's entries in circles and, once it is known, each one's gradient underneath."""
    x, heights = COLUMNS[column], findHeights(trace.values[column])
    isKnown = step.isBackward or column <= step.layer + 1
    isNew = not step.isBackward and column == step.layer + 1
    axes.scatter(
        np.full(len(heights), x),
        heights,
        s=640,
        facecolors=[tint(VALUE, 1 if isNew else 0.16 if isKnown else 0)],
        edgecolors=VALUE if isKnown else FAINT,
        linewidths=1.3,
        zorder=2,
    )
    centred: dict[str, Any] = {"ha": "center", "va": "center", "size": 11}
    axes.text(x, heights[0] + 0.53, NAMES[column], style="italic", color=VALUE, **centred)
    if isKnown:
        for height, value in zip(heights, trace.values[column].flat, strict=True):
            axes.text(x, height, formatNumber(value), color="white" if isNew else INK, **centred)
    if not step.isBackward or not step.layer + step.findsParameters <= column < len(NAMES) - 1:
        return
    isNew = column == step.layer
    for height, value in zip(heights, trace.gradients[column].flat, strict=True):
        axes.text(
            x,
            height - 0.42,
            formatNumber(value),
            color="white" if isNew else INK,
            weight="bold",
            bbox={
                "boxstyle": "round,pad=0.2",
                "facecolor": tint(GRADIENT, 1 if isNew else 0.25),
                "edgecolor": "white",
            },
            ha="center",
            va="center",
            size=9,
        )
