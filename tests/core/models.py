"""Whole models that several test files share."""

import nnlib


def makeGpt(vocabularySize=7, maxLength=5, modelDim=8, isTied=False, isCausal=True, seed=0):
    tokens = nnlib.EmbeddingLayer(vocabularySize, modelDim, seed)
    head = nnlib.LinearLayer(modelDim, vocabularySize, randomSeed=seed + 1)
    if isTied:
        head.weights = tokens.weights.T
    return nnlib.SequentialModel([
        tokens,
        nnlib.PositionEmbeddingLayer(maxLength, modelDim, seed + 2),
        *(nnlib.TransformerBlock(modelDim, 2, 6, isCausal, seed + i) for i in (3, 4)),
        nnlib.LayerNormLayer(modelDim),
        nnlib.PositionwiseLayer(head),
    ])  # fmt: skip
