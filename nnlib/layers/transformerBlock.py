"""The transformer block (lesson 18). It needs no backward pass of its own."""

import numpy as np

from nnlib.arrays import Array, asInput, requireSizes
from nnlib.layers.activationLayer import ReLULayer
from nnlib.layers.attentionLayer import AttentionLayer, requireHeadsDivide
from nnlib.layers.containerLayer import PositionwiseLayer, ResidualLayer, SequentialModel
from nnlib.layers.linearLayer import LinearLayer
from nnlib.layers.normalizationLayer import LayerNormLayer


class TransformerBlock(SequentialModel):
    """U = X + attention(norm(X)), then Y = U + mlp(norm(U)), for X of shape (N, T, modelDim)."""

    def __init__(
        self,
        modelDim: int,
        headCount: int,
        hiddenDim: int,
        isCausal: bool = False,
        randomSeed: int | None = None,
    ) -> None:
        requireSizes(self, modelDim=modelDim, headCount=headCount, hiddenDim=hiddenDim)
        requireHeadsDivide(self, modelDim, headCount)
        self.modelDim = modelDim
        seeds = np.random.default_rng(randomSeed).integers(2**32, size=3).tolist()
        attention = AttentionLayer(modelDim, headCount, isCausal, seeds[0])
        mlp = SequentialModel([
            LinearLayer(modelDim, hiddenDim, randomSeed=seeds[1]),
            ReLULayer(),
            LinearLayer(hiddenDim, modelDim, randomSeed=seeds[2]),
        ])  # fmt: skip
        super().__init__([
            ResidualLayer(SequentialModel([LayerNormLayer(modelDim), attention])),
            ResidualLayer(SequentialModel([LayerNormLayer(modelDim), PositionwiseLayer(mlp)])),
        ])  # fmt: skip

    def forward(self, inputData: Array) -> Array:
        return super().forward(asInput(self, inputData, ("N", "T", self.modelDim)))
