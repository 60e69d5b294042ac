"""Neural network layers in NumPy, each with a backward pass that a lesson derives by hand."""

from nnlib.gradcheck import assertGradients, checkGradients
from nnlib.initializers import xavierUniform
from nnlib.layers import (
    BaseLayer,
    FullConnectionLayer,
    LinearLayer,
    ReLULayer,
    SequentialModel,
    SigmoidLayer,
    SoftmaxLayer,
    TanhLayer,
)
from nnlib.losses import BaseLoss, CrossEntropyLoss, MSELoss
from nnlib.optimizers import BaseOptimizer, SGDOptimizer
from nnlib.training import History, NonFiniteLossError, Trainer

__all__ = [
    "BaseLayer",
    "BaseLoss",
    "BaseOptimizer",
    "CrossEntropyLoss",
    "FullConnectionLayer",
    "History",
    "LinearLayer",
    "MSELoss",
    "NonFiniteLossError",
    "ReLULayer",
    "SGDOptimizer",
    "SequentialModel",
    "SigmoidLayer",
    "SoftmaxLayer",
    "TanhLayer",
    "Trainer",
    "assertGradients",
    "checkGradients",
    "xavierUniform",
]
