"""The figure of the practice notebook."""

from matplotlib.figure import Figure

from nnlib.course.drills import PracticeDrill
from nnlib.course.drills.graph import drawGraph
from nnlib.course.style import GRADIENT


def drawGradientStep(figure: Figure, drill: PracticeDrill, name: str) -> None:
    """The graph with the arrows that bring one value its gradient, and below it their sum."""
    value = {each.name: each for each in drill.equations}[name]
    axes = figure.add_axes((0.1, 0.25, 0.8, 0.73))
    drawGraph(axes, drill.problem, marked=value)
    equation = drill.equations[value].replace(r"\frac", r"\dfrac")
    figure.text(0.5, 0.12, f"${equation}$", ha="center", va="center", size=12, color=GRADIENT)
