"""Figures for lesson 13."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from nnlib.arrays import Array
from nnlib.course.figures.convolution import drawImage
from nnlib.course.style import CLASS_MARKERS, GRADIENT, NEUTRAL, PARAMETER, VALUE, colorMap


def drawShiftCurves(axes: Axes, shifts: Sequence[int], curves: Mapping[str, Array]) -> None:
    """Each model's accuracy against the distance by which the images were moved."""
    for (name, accuracies), marker in zip(curves.items(), CLASS_MARKERS, strict=False):
        axes.plot(shifts, 100 * accuracies, marker=marker, markersize=5, label=name)
    axes.set(xlabel="pixels moved to the right", ylabel="held-out accuracy (%)")
    axes.set(ylim=(0, 100), xticks=shifts)
    axes.grid(axis="y")
    axes.legend(loc="lower center")


def drawTiles(axes: Axes, images: Array, title: str, color: str) -> None:
    """Images (count, H, W) side by side in frames, each on a colour scale of its own."""
    colors = colorMap(color, isSigned=True)
    for number, image in enumerate(images):
        left, top = 1.15 * number, float(np.abs(image).max()) or 1
        extent = (left, left + 1, 0, 1)
        axes.imshow(image, colors, vmin=-top, vmax=top, extent=extent, interpolation="nearest")
        axes.add_patch(Rectangle((left, 0), 1, 1, fill=False, color=NEUTRAL, linewidth=0.8))
    axes.set(xlim=(-0.05, 1.15 * len(images) - 0.1), ylim=(-0.05, 1.05), title=title)
    axes.set_axis_off()


def drawFeatureMaps(figure: Figure, image: Array, kernels: Array, maps: Sequence[Array]) -> None:
    """An image, the first kernels, and the maps after the first convolution and its pooling."""
    grid = figure.add_gridspec(3, 2, width_ratios=[1, 6])
    drawImage(figure.add_subplot(grid[:, 0]), image, "Input")
    for row, (images, title, color) in enumerate([
        (kernels, "The kernels of the first layer", PARAMETER),
        (maps[0], "Their feature maps", VALUE),
        (maps[1], "After pooling and ReLU", VALUE),
    ]):  # fmt: skip
        size = " × ".join(map(str, images.shape[1:]))
        drawTiles(figure.add_subplot(grid[row, 1]), images, f"{title}, {size}", color)


def drawSaliency(figure: Figure, image: Array, saliency: Array, logits: Array, chosen: int) -> None:
    """An image, its logits, and the gradient of the chosen logit under the image's outline."""
    left, middle, right = figure.subplots(1, 3)
    drawImage(left, image, "Input $X$")
    classes = np.arange(len(logits))
    middle.bar(classes, logits, color=[VALUE if k == chosen else "#cccccc" for k in classes])
    reach = 1.05 * float(np.abs(logits).max())
    middle.set(title="Logits $Z$", xlabel="class", xticks=classes, ylim=(-reach, reach))
    middle.set(ylabel="logit", box_aspect=1)
    middle.locator_params(axis="y", nbins=5, integer=True)
    top = float(np.abs(saliency).max()) or 1
    drawImage(right, saliency, rf"$\partial Z_{{{chosen}}} / \partial X$", GRADIENT, top)
    if image.min() < 0.3 < image.max():
        right.contour(image, levels=[0.3], colors=VALUE, linewidths=1)
