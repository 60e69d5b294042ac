"""The layers, one family to a file."""

from nnlib.layers.activationLayer import ReLULayer, SigmoidLayer, TanhLayer
from nnlib.layers.attentionLayer import AttentionLayer
from nnlib.layers.baseLayer import BaseLayer
from nnlib.layers.containerLayer import PositionwiseLayer, ResidualLayer, SequentialModel
from nnlib.layers.convolutionLayer import Conv2DLayer
from nnlib.layers.dropoutLayer import DropoutLayer
from nnlib.layers.embeddingLayer import EmbeddingLayer, PositionEmbeddingLayer
from nnlib.layers.fullConnectionLayer import FullConnectionLayer
from nnlib.layers.linearLayer import LinearLayer
from nnlib.layers.normalizationLayer import BatchNormLayer, LayerNormLayer
from nnlib.layers.poolingLayer import FlattenLayer, MaxPool2DLayer
from nnlib.layers.recurrentLayer import LSTMLayer, RNNLayer
from nnlib.layers.softmaxLayer import SoftmaxLayer
from nnlib.layers.transformerBlock import TransformerBlock

__all__ = [
    "AttentionLayer",
    "BaseLayer",
    "BatchNormLayer",
    "Conv2DLayer",
    "DropoutLayer",
    "EmbeddingLayer",
    "FlattenLayer",
    "FullConnectionLayer",
    "LSTMLayer",
    "LayerNormLayer",
    "LinearLayer",
    "MaxPool2DLayer",
    "PositionEmbeddingLayer",
    "PositionwiseLayer",
    "RNNLayer",
    "ReLULayer",
    "ResidualLayer",
    "SequentialModel",
    "SigmoidLayer",
    "SoftmaxLayer",
    "TanhLayer",
    "TransformerBlock",
]
