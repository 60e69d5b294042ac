"""The collection of broken layers and losses, each with the causes that it must be given.

The mistakes and their causes are model-labelled.
"""

from dataclasses import dataclass

import numpy as np

from tests.gradcheck import students as s
from tests.gradcheck.students import normal

TIED = np.array([[1.0, 3, 3, 0, 2], [2, 2, 1, 2, 0], [0, 1, 4, 4, 4]])
TOKENS = np.array([[1, 4, 1], [0, 1, 5], [2, 2, 3], [4, 0, 0]])


@dataclass
class Ward:
    """One correct layer with its input, and for each list of mistakes the causes to be found."""

    name: str
    make: object
    inputData: np.ndarray
    cases: dict
    targets: object = None


def dense(inputDim, outputDim):
    return lambda *mistakes: s.Dense(*mistakes, w=(inputDim, outputDim), b=(1, outputDim))


WARDS = [
    Ward(
        "dense",
        dense(3, 4),
        normal(5, 3),
        {
            "meanWeights": "batch-scale",
            "meanBias": "batch-scale",
            "descent": "sign",
            "tiny": "scale",
            "swapped": "shape",
            "plainWeights": "shape",
            "unreduced": "shape",
            "flatBias": "shape",
            "total": "shape",
            "adds": "accumulates",
            "order": "order",
            "steps": "mutation",
            "noWeights": "zero",
            "noBias": "zero",
            "noReturn": "not-implemented",
            "stale": "wrong-cache",
            "firstSample": "missing-path",
            "lastSample": "missing-path",
            "decay": "unknown",
            "meanDescent": "sign batch-scale",
            "adds meanBias": "accumulates batch-scale",
            "descent unreduced": "sign shape",
            "noWeights noReturn": "zero not-implemented",
        },
    ),
    Ward(
        "squareDense",
        dense(4, 4),
        normal(4, 4),
        {
            "swapped": "transpose",
            "plainWeights": "transpose",
            "plainInput": "transpose",
            "reversed": "transpose",
            "otherAxis": "shape",
            "meanBias": "batch-scale",
            "plainWeights meanBias": "transpose batch-scale",
        },
    ),
    Ward("oneRow", dense(3, 2), normal(1, 3), {"meanBias": "batch-scale", "unreduced": "shape"}),
    Ward(
        "largeDense",
        dense(90, 70),
        normal(40, 90),
        {
            "meanBias": "batch-scale",
            "tiny": "scale",
            "firstSample": "missing-path",
        },
    ),
    Ward(
        "sigmoid",
        s.Sigmoid,
        normal(4, 3),
        {
            "input": "wrong-cache",
            "twice": "wrong-cache",
            "slopeOnly": "upstream",
            "minus": "sign",
            "atUpstream": "upstream",
            "through": "passthrough",
            "inPlace": "mutation",
            "plus": "unknown",
            "negatedInput": "wrong-cache sign",
        },
    ),
    Ward(
        "saturated",
        s.Sigmoid,
        1000 * np.sign(normal(4, 3)),
        {"overflow": "not-finite", "minus": "sign"},
    ),
    Ward(
        "tanh",
        s.Tanh,
        normal(2, 3, 4),
        {
            "input": "wrong-cache",
            "atUpstream": "upstream",
            "zero": "zero",
            "stub": "not-implemented",
            "noSquare": "unknown",
        },
    ),
    Ward(
        "leaky",
        s.Leaky,
        normal(5, 4),
        {
            "through": "passthrough",
            "maskOfUpstream": "upstream",
            "inPlace": "mutation",
            "otherSlope": "unknown",
            "plainRelu": "unknown",
            "rolled": "unknown",
            "inPlace through": "mutation passthrough",
        },
    ),
    Ward("allPositive", s.Leaky, np.arange(1, 7).reshape(2, 3), {"through": "passthrough"}),
    Ward("root", s.Root, 1e-7 * np.abs(normal(3, 4)), {"noHalf": "scale"}),
    Ward("absolute", s.Absolute, np.array([-2, 0, 1, 3, -1]), {"divides": "not-finite"}),
    Ward(
        "swish",
        lambda *m: s.Swish(*m, beta=()),
        normal(5, 3),
        {
            "meanBeta": "batch-scale",
            "oddBeta": "unknown",
            "halfTerm": "unknown",
        },
    ),
    Ward(
        "softmax",
        s.Softmax,
        normal(3, 5),
        {
            "diagonal": "missing-path",
            "noSum": "missing-path",
            "noKeep": "shape",
            "axis": "shape",
            "plus": "unknown",
        },
    ),
    Ward("squareSoftmax", s.Softmax, normal(4, 4), {"noKeep": "shape"}),
    Ward("largeLogits", s.Softmax, 800 + normal(2, 3), {"overflow": "not-finite"}),
    Ward(
        "batchNorm",
        lambda *m: s.Norm(*m, axis=0, width=3),
        normal(6, 3),
        {
            "noMean": "missing-path",
            "noVariance": "missing-path",
            "noStatistics": "missing-path",
            "order": "order",
            "rawInput": "wrong-cache",
            "adds": "accumulates",
            "twiceMean": "unknown",
            "noVariance adds": "missing-path accumulates",
        },
    ),
    Ward(
        "layerNorm",
        lambda *m: s.Norm(*m, axis=1, width=5),
        normal(3, 5),
        {
            "noMean": "missing-path",
            "noVariance": "missing-path",
            "axis": "shape",
        },
    ),
    Ward(
        "dropout",
        s.Dropout,
        normal(5, 4),
        {
            "newMask": "random",
            "fresh": "random",
            "noScale": "scale",
            "noMask": "passthrough",
            "noMask noScale": "passthrough",
        },
    ),
    Ward(
        "globalDropout",
        lambda *m: s.Dropout(*m, source="global"),
        normal(5, 4),
        {"noScale": "scale"},
    ),
    Ward(
        "notebookDropout",
        lambda *m: s.Dropout(*m, source="notebook"),
        normal(5, 4),
        {"newMask": "random"},
    ),
    Ward("noise", s.Noise, normal(3, 4), {"again": "random"}),
    Ward(
        "lookup",
        lambda *m: s.Lookup(*m, table=(7, 2)),
        TOKENS,
        {
            "fancy": "repeated-index",
            "casts fancy": "repeated-index",
            "mean": "batch-scale",
            "clearsUsed": "accumulates",
        },
    ),
    Ward(
        "noRepeats",
        lambda *m: s.Lookup(*m, table=(7, 2)),
        np.array([3, 0, 5, 1]),
        {"fancy": "repeated-index"},
    ),
    Ward("gather", s.Gather, normal(4, 3), {"fancy": "repeated-index"}),
    Ward(
        "conv",
        lambda *m: s.Conv(*m, kernel=(3, 2, 3, 3), b=(3,)),
        normal(2, 2, 5, 6),
        {
            "assigns": "repeated-index",
            "meanBias": "batch-scale",
            "turned": "transpose",
            "flipped": "unknown",
        },
    ),
    Ward("pool", s.Pool, normal(3, 8), {"assigns": "repeated-index"}),
    Ward("tiedPool", s.Pool, TIED, {"everyMax": "ties"}),
    Ward("rowMax", s.RowMax, TIED, {"everyMax": "ties"}),
    Ward(
        "recurrent",
        lambda *m: s.Recurrent(*m, w=(3, 5), u=(5, 5)),
        normal(2, 4, 3),
        {
            "noCarry": "missing-path",
            "assigns": "missing-path",
            "plainCarry": "transpose",
            "halfCarry": "unknown",
            "offByOne": "unknown",
        },
    ),
    Ward(
        "leak",
        lambda *m: s.Leak(*m, u=(3, 3)),
        normal(2, 4, 3),
        {"noCell": "missing-path", "noMatrix": "missing-path"},
    ),
    Ward(
        "skip",
        lambda *m: s.Skip(*m, w=(3, 3)),
        normal(5, 3),
        {"noSkip": "missing-path", "noBranch": "passthrough"},
    ),
    Ward(
        "attention",
        lambda *m: s.Attention(*m, q=(3, 4), k=(3, 4), v=(3, 4)),
        normal(2, 5, 3),
        {
            "noRoot": "scale",
            "plainMap": "transpose",
            "noKeys": "missing-path",
            "order": "order",
        },
    ),
    Ward("gate", s.Gate, normal(3, 4), {"crossed": "wrong-cache", "oneHalf": "missing-path"}),
    Ward(
        "squares",
        s.Squares,
        normal(5, 3),
        {
            "backwards": "sign",
            "noTwo": "scale",
            "noMean": "batch-scale",
            "rowsOnly": "scale",
            "twiceMean": "batch-scale",
            "backwards noTwo": "sign scale",
            "noTwo noMean": "scale batch-scale",
        },
        targets=normal(3, 5).T,
    ),
    Ward(
        "entropy",
        s.Entropy,
        normal(5, 3),
        {
            "noMean": "batch-scale",
            "inPlace": "mutation",
            "noReturn": "not-implemented",
            "noLabel": "unknown",
        },
        targets=[0, 2, 1, 1, 0],
    ),
]

CASES = [
    (ward, mistakes, set(causes.split()))
    for ward in WARDS
    for mistakes, causes in ward.cases.items()
]
