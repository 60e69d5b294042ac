"""Handwritten digits, and a classifier's mistakes on them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from nnlib.arrays import Array

CAPTION_ROOM, MARGIN = 17, 4  # In pixels of a digit.


def drawDigits(axes: Axes, images: Array, captions: Sequence[str], columnCount: int = 10) -> None:
    """Images (N, H, W) in rows, dark on white, each with its caption underneath."""
    count, height, width = images.shape
    down, across = height + CAPTION_ROOM, width + 2 * MARGIN
    sheet = np.zeros((max(1, -(-count // columnCount)) * down, columnCount * across))
    for number, (image, caption) in enumerate(zip(images, captions, strict=True)):
        top, left = number // columnCount * down, number % columnCount * across + MARGIN
        sheet[top : top + height, left : left + width] = image
        axes.text(left + width / 2, top + height, caption, ha="center", va="top", size=9)
    axes.imshow(sheet, cmap="gray_r", interpolation="nearest")
    axes.set_axis_off()


def drawMistakes(
    axes: Axes, images: Array, labels: Array, probabilities: Array, count: int = 20
) -> None:
    """The wrongly classified images of which the classifier was surest, the surest first."""
    guesses, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    wrong = np.flatnonzero(guesses != labels)
    chosen = wrong[np.argsort(-confidence[wrong])][:count]
    drawDigits(axes, images[chosen], [f"is {labels[n]}\nsaid {guesses[n]}" for n in chosen])
