"""What the notebooks use besides layers: figures, widgets, exercise feedback and data."""

from nnlib.course.datasets import (
    loadMnist,
    loadPenguins,
    makeCopyTask,
    makeMoons,
    makeSpirals,
    makeXor,
    splitData,
)
from nnlib.course.drills import makeDrill, makePersonalDrill, normalizeId
from nnlib.course.exercises import Feedback, checkAll, checkAnswer, checkLayer, checkWork
from nnlib.course.idx import loadIdxImages, readIdx
from nnlib.course.matrices import Matrix, drawMatrices
from nnlib.course.style import GRADIENT, NEUTRAL, PARAMETER, VALUE, newFigure, showFigure, useStyle
from nnlib.course.text import Corpus, cutWindows, findBigramLoss, loadCorpus
from nnlib.course.widgets import choice, explore, slider

__all__ = [
    "GRADIENT",
    "NEUTRAL",
    "PARAMETER",
    "VALUE",
    "Corpus",
    "Feedback",
    "Matrix",
    "checkAll",
    "checkAnswer",
    "checkLayer",
    "checkWork",
    "choice",
    "cutWindows",
    "drawMatrices",
    "explore",
    "findBigramLoss",
    "loadCorpus",
    "loadIdxImages",
    "loadMnist",
    "loadPenguins",
    "makeCopyTask",
    "makeDrill",
    "makeMoons",
    "makePersonalDrill",
    "makeSpirals",
    "makeXor",
    "newFigure",
    "normalizeId",
    "readIdx",
    "showFigure",
    "slider",
    "splitData",
    "useStyle",
]
