"""Figures for lesson 00."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from nnlib.arrays import Array
from nnlib.course.figures.classes import drawPoints, drawRegions
from nnlib.course.style import GRADIENT, INK, NEUTRAL, PARAMETER, VALUE, tint


class LearningView:
    """Labelled points with a classifier's regions, beside its loss so far."""

    def __init__(self, figure: Figure, points: Array, labels: Array, epochCount: int) -> None:
        self.points, self.labels = points, labels
        # Axes, labels and titles have fixed places: finding them would slow every frame.
        self.plane = figure.add_axes((0.07, 0.15, 0.36, 0.76))
        chart = figure.add_axes((0.54, 0.15, 0.43, 0.76))
        for axes in (self.plane, chart):
            axes.xaxis.set_label_coords(0.5, -0.11)
            axes.yaxis.set_label_coords(-0.12, 0.5)
        self.plane.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
        self.plane.set(xlabel="first coordinate", ylabel="second coordinate", aspect="equal")
        drawPoints(self.plane, points, labels)
        chart.set(xlim=(0, epochCount), ylim=(0, 1.3), yticks=[0, 0.5, 1])
        chart.set_xticks(np.linspace(0, epochCount, 3))
        chart.set_title("How wrong the network is", y=1)
        chart.set(xlabel="passes through the points", ylabel="loss")
        (self.curve,) = chart.plot([], [], color=VALUE)
        self.image: AxesImage | None = None

    def update(self, findScores: Callable[[Array], Array], losses: Sequence[float]) -> None:
        self.image = drawRegions(self.plane, findScores, self.image)
        accuracy = np.mean(findScores(self.points).argmax(axis=1) == self.labels)
        self.plane.set_title(f"{accuracy:.0%} of the points right", y=1)
        self.curve.set_data(np.arange(1, len(losses) + 1), losses)


def drawFlow(axes: Axes) -> None:
    """Three layers and a loss, in the colours of values, gradients and parameters."""
    axes.set(xlim=(0, 10), ylim=(0, 3))
    axes.set_axis_off()
    for left, name in ((1.0, "layer"), (3.4, "layer"), (5.8, "layer"), (8.2, "loss")):
        isLayer = name == "layer"
        corners = np.array([[0, 0.7], [1.5, 0.7], [1.5, 2.3], [0, 2.3]]) + (left, 0)
        axes.fill(*corners.T, facecolor=tint(NEUTRAL, 0.08), edgecolor=NEUTRAL)
        axes.text(left + 0.75, 1.75 if isLayer else 1.5, name, color=INK, ha="center", va="center")
        if isLayer:
            axes.text(left + 0.75, 1.1, "parameters", color=PARAMETER, ha="center", weight="bold")
        for y, color, style in ((1.95, VALUE, "-|>"), (1.05, GRADIENT, "<|-")):
            arrow = {"arrowstyle": style, "color": color, "linewidth": 2}
            axes.annotate("", (left, y), (left - 0.9, y), arrowprops=arrow)
    axes.text(5, 2.55, "values go forward", color=VALUE, ha="center", weight="bold")
    axes.text(5, 0.2, "gradients come back", color=GRADIENT, ha="center", weight="bold")
