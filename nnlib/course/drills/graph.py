"""A problem's computation graph, drawn from left to right."""

import itertools
from typing import Any

import numpy as np

from nnlib.course.drills.problem import Problem
from nnlib.course.drills.terms import Term
from nnlib.course.style import GRADIENT, NEUTRAL, PARAMETER, VALUE, tint

Edge = tuple[Term, Term]
# A column holds values, and the edges that pass through it on their way to a later column.
Column = tuple[Term | Edge, ...]
RADIUS = 13  # Points.


def findEdges(problem: Problem) -> list[Edge]:
    values = [problem.input, *problem.parameters, *problem.steps]
    return [(value, user) for value in values for user in problem.findUsers(value)]


def describeGraph(problem: Problem) -> str:
    arrows = ", ".join(f"{value.name} to {user.name}" for value, user in findEdges(problem))
    return f"A computation graph, with arrows from {arrows}."


def findDepths(problem: Problem) -> dict[Term, int]:
    """A step stands just after its latest operand, and a parameter just before its first use."""
    depths = {problem.input: 0}
    for value, term in problem.steps.items():
        depths[value] = 1 + max(depths.get(each, 0) for each in term.walk())
    for parameter in problem.parameters:
        depths[parameter] = min(depths[user] for user in problem.findUsers(parameter)) - 1
    return depths


def heightOf(item: Term | Edge, column: Column) -> float:
    return (len(column) - 1) / 2 - column.index(item)


def measureTangle(left: Column, right: Column, edges: list[Edge]) -> float:
    """The crossings between two columns, and a little for each slope."""
    lines = [
        (heightOf(start, left), heightOf(end, right))
        for edge in edges
        for start, end in itertools.product((edge[0], edge), (edge[1], edge))
        if start in left and end in right
    ]
    crossings = sum((a - c) * (b - d) < 0 for (a, b), (c, d) in itertools.combinations(lines, 2))
    return crossings + sum((a - b) ** 2 for a, b in lines) / 100


def arrangeColumns(depths: dict[Term, int], edges: list[Edge]) -> list[Column]:
    """The least tangled order of every column, found one column at a time."""
    best: list[tuple[float, list[Column]]] = [(0, [()])]
    for depth in range(max(depths.values()) + 1):
        items: list[Term | Edge] = [value for value in depths if depths[value] == depth]
        items += [edge for edge in edges if depths[edge[0]] < depth < depths[edge[1]]]
        best = [
            min(
                (
                    (cost + measureTangle(done[-1], order, edges), [*done, order])
                    for cost, done in best
                ),
                key=lambda option: option[0],
            )
            for order in itertools.permutations(items)
        ]
    return min(best, key=lambda option: option[0])[1][1:]


def drawGraph(axes: Any, problem: Problem, marked: Term | None = None) -> None:
    """The arrows that leave `marked` are turned round, as its gradient comes back along them."""
    depths, edges = findDepths(problem), findEdges(problem)
    columns = arrangeColumns(depths, edges)
    places = {value: (at, heightOf(value, columns[at])) for value, at in depths.items()}
    for edge in edges:
        between = [(at, heightOf(edge, each)) for at, each in enumerate(columns) if edge in each]
        for side, outermost in (
            (0, max),
            (-1, min),
        ):  # An edge that goes round the rest stays level.
            if all(columns[at][side] == edge for at, _ in between):
                between = [(at, outermost(height for _, height in between)) for at, _ in between]
        points = [places[edge[0]], *between, places[edge[1]]]
        isBack = edge[0] == marked
        points = points[::-1] if isBack else points
        line = {"color": GRADIENT if isBack else NEUTRAL, "linewidth": 2.2 if isBack else 1.2}
        axes.plot(*np.transpose(points[:-1]), **line)
        arrow = {"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": RADIUS + 1, **line}
        axes.annotate("", points[-1], points[-2], arrowprops=arrow, zorder=2)
    for value, place in places.items():
        isParameter = value in problem.parameters
        color = GRADIENT if value == marked else PARAMETER if isParameter else VALUE
        marker = {
            "marker": "s" if isParameter else "o",
            "markersize": RADIUS * (2 - isParameter / 4),
        }
        axes.plot(*place, **marker, color=color, markerfacecolor=tint(color, 0.15), zorder=3)
        axes.text(*place, f"${value.name}$", ha="center", va="center", fontsize=12, zorder=4)
    reach = max(map(len, columns)) / 2
    axes.set(xlim=(-0.4, len(columns) - 0.6), ylim=(-reach, reach))
    axes.set_axis_off()
