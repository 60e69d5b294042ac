"""Optimizers in a ravine: their paths, their losses and the rates that are stable (lesson 08).

A run is a pair: the path, with a row (x, y) for each step, and the loss at each row.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from nnlib.arrays import Array
from nnlib.course.style import CLASS_COLORS, INK, NEUTRAL, PARAMETER, tint

LINE_STYLES = ("-", "--", "-.")
RINGS = (0.5, 4, 15, 40, 80, 140)  # The losses at which the map has a contour.


def drawRavine(
    axes: Axes, curvatures: Array, paths: Sequence[Array], colors: Sequence[str]
) -> None:
    """A contour map of half the sum of curvature times position squared, with paths on it."""
    angles = np.linspace(0, 2 * np.pi, 120)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    rings = [circle * np.sqrt(2 * loss / curvatures) for loss in RINGS]
    axes.add_collection(LineCollection(rings, colors=[tint(NEUTRAL, 0.5)], linewidths=0.6))
    for path, color in zip(paths, colors, strict=False):
        near = path[np.abs(path).max(axis=1) < 8]  # A run that diverges only has to leave the map.
        axes.plot(near[:, 0], near[:, 1], ".-", color=color, lw=0.8, markersize=3)
        axes.plot(*path[-1], "o", color=color, markerfacecolor="white", mew=1.5, ms=7, zorder=3)
    axes.plot(*paths[0][0], "s", color=INK, markersize=6)
    axes.plot(0, 0, "*", color=INK, markersize=9, zorder=4)
    axes.set(xlim=(-4.5, 2), ylim=(-1.5, 1.5), xticks=[-4, -2, 0, 2], yticks=[-1, 0, 1])
    axes.set(xlabel="x, along the floor", ylabel="y, across")


def drawRace(figure: Figure, curvatures: Array, runs: Mapping[str, tuple[Array, Array]]) -> None:
    """Up to three named runs: their paths on one map, and their losses beside it."""
    ground, chart = figure.subplots(1, 2, width_ratios=[1.5, 1])
    drawRavine(ground, curvatures, [path for path, _ in runs.values()], CLASS_COLORS)
    for index, (name, (_, losses)) in enumerate(runs.items()):
        chart.plot(np.log10(np.clip(losses, 1e-9, 1e9)), LINE_STYLES[index], lw=1.5, label=name)
    chart.set(xlabel="step", ylabel="loss", ylim=(-6, 4.5), xticks=[0, len(losses) - 1])
    chart.set_yticks([-6, -4, -2, 0, 2], ["1e-6", "1e-4", "0.01", "1", "100"])
    chart.legend(loc="upper right", handlelength=3)


def drawStability(axes: Axes, rates: Array, betas: Array, isStable: Array, limits: Array) -> None:
    """Where runs settled, by `isStable[beta, rate]`, under the limit predicted for each beta."""
    for mask, marker, color in ((isStable, "o", PARAMETER), (~isStable, "x", NEUTRAL)):
        rows, columns = np.nonzero(mask)
        label = "settled" if marker == "o" else "diverged"
        axes.plot(rates[columns], betas[rows], marker, color=color, markersize=5, label=label)
    axes.plot(limits, betas, color=INK, lw=1.5, label="predicted limit")
    axes.set(xlabel="learning rate η", ylabel="momentum β")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def drawArrivals(
    axes: Axes, rates: Sequence[float], arrivals: Mapping[str, Sequence[float]], stepLimit: int
) -> None:
    """Bars for the steps that each optimizer took at each rate. Infinity means that it failed."""
    width = 0.84 / len(arrivals)
    for index, counts in enumerate(arrivals.values()):
        color, offset = CLASS_COLORS[index], (index - (len(arrivals) - 1) / 2) * width
        for position, count in enumerate(counts):
            x, height = position + offset, count if np.isfinite(count) else 0
            axes.bar(x, height, width, color=color)
            text = f"{count:.0f}" if np.isfinite(count) else "×"
            axes.text(x, height + 0.01 * stepLimit, text, ha="center", va="bottom", fontsize=8)
    axes.set_xticks(range(len(rates)), [f"{rate:g}" for rate in rates])
    axes.set(xlabel="learning rate", ylabel="steps to reach the goal", ylim=(0, 1.1 * stepLimit))
    handles = [Patch(color=CLASS_COLORS[index], label=name) for index, name in enumerate(arrivals)]
    axes.legend(handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(handles))
