"""What the notebooks use besides layers: figures, widgets, exercise feedback and data."""

from nnlib.course.datasets import (
    loadMnist,
    loadPenguins,
    makeMoons,
    makeSpirals,
    makeXor,
    splitData,
)
from nnlib.course.exercises import Feedback, checkAll, checkAnswer, checkLayer, checkWork
from nnlib.course.matrices import Matrix, drawMatrices
from nnlib.course.style import GRADIENT, NEUTRAL, PARAMETER, VALUE, newFigure, showFigure, useStyle
from nnlib.course.widgets import choice, explore, slider

__all__ = [
    "GRADIENT",
    "NEUTRAL",
    "PARAMETER",
    "VALUE",
    "Feedback",
    "Matrix",
    "checkAll",
    "checkAnswer",
    "checkLayer",
    "checkWork",
    "choice",
    "drawMatrices",
    "explore",
    "loadMnist",
    "loadPenguins",
    "makeMoons",
    "makeSpirals",
    "makeXor",
    "newFigure",
    "showFigure",
    "slider",
    "splitData",
    "useStyle",
]
