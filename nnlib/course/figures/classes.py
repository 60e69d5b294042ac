"""Labelled points in a plane, and the regions that a classifier gives to each class."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from nnlib.arrays import Array
from nnlib.course.style import CLASS_COLORS, CLASS_MARKERS, tint
from nnlib.layers.softmaxLayer import softmax

RESOLUTION = 64


def drawPoints(
    axes: Axes, points: Array, labels: Array, names: Sequence[str] = (), size: float = 16
) -> None:
    """Each class has a colour and a marker of its own. With `names`, they go in a legend."""
    for label in np.unique(labels):
        axes.scatter(
            points[labels == label, 0],
            points[labels == label, 1],
            s=size,
            color=CLASS_COLORS[label],
            marker=CLASS_MARKERS[label],
            edgecolors="white",
            linewidths=0.4,
            label=names[label] if names else None,
            zorder=3,
        )
    if names:
        axes.legend(handletextpad=0.1)


def drawRegions(
    axes: Axes, findScores: Callable[[Array], Array], image: AxesImage | None = None
) -> AxesImage:
    """Shade the axes, as far as they reach now, by the softmax of scores (M, 2) -> (M, K).

    Pass the returned image back in to repaint it.
    """
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    centres = (np.arange(RESOLUTION) + 0.5) / RESOLUTION
    x, y = np.meshgrid(left + centres * (right - left), bottom + centres * (top - bottom))
    probabilities = softmax(findScores(np.column_stack([x.ravel(), y.ravel()])))
    palette = np.array([tint(color, 0.35) for color in CLASS_COLORS[: probabilities.shape[1]]])
    colors = np.nan_to_num(probabilities @ palette, nan=1).clip(0, 1).reshape(*x.shape, 3)
    if image is None:
        return axes.imshow(
            colors,
            extent=(left, right, bottom, top),
            origin="lower",
            aspect=axes.get_aspect(),
            interpolation="bilinear",
        )
    image.set_data(colors)
    return image
