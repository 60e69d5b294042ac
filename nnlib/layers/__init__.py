"""The layers, one family to a file."""

from nnlib.layers.activationLayer import ReLULayer, SigmoidLayer, TanhLayer
from nnlib.layers.baseLayer import BaseLayer
from nnlib.layers.containerLayer import SequentialModel
from nnlib.layers.fullConnectionLayer import FullConnectionLayer
from nnlib.layers.linearLayer import LinearLayer
from nnlib.layers.softmaxLayer import SoftmaxLayer

__all__ = [
    "BaseLayer",
    "FullConnectionLayer",
    "LinearLayer",
    "ReLULayer",
    "SequentialModel",
    "SigmoidLayer",
    "SoftmaxLayer",
    "TanhLayer",
]
