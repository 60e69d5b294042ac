"""Losses: one number for how wrong a batch is, and the gradient that starts the backward pass."""

from abc import ABC, abstractmethod

import numpy as np

from nnlib.arrays import Array, Cache, asIndices, asInput, asNumbers, refuse


class BaseLoss(ABC):
    """Layers sum over the batch; the loss averages, unless `reduction` is "sum" (lesson 04)."""

    reduction: str = "mean"

    def __init__(self, reduction: str = "mean") -> None:
        if reduction not in ("mean", "sum"):
            refuse(self, 'the reduction "mean" or "sum"', repr(reduction))
        self.reduction = reduction

    @abstractmethod
    def forward(self, predictions: Array, targets: Array) -> float:
        """Return the loss, and keep what `backward` needs."""

    @abstractmethod
    def backward(self) -> Array:
        """Return the gradient of the latest loss with respect to the predictions."""

    def getDivisor(self, termCount: int) -> int:
        return termCount if self.reduction == "mean" else 1


class MSELoss(BaseLoss):
    """The mean of (y - t)^2 over every entry. Derived in lesson 04."""

    errorCache: Cache = None

    def forward(self, predictions: Array, targets: Array) -> float:
        Y = asInput(self, predictions)
        T = asTargets(self, targets, Y.shape, Y).astype(Y.dtype, copy=False)
        E = self.errorCache = Y - T
        return float(np.square(E, dtype=np.float64).sum()) / self.getDivisor(E.size)

    def backward(self) -> Array:
        E = recall(self, self.errorCache)
        gradient: Array = 2 * E / self.getDivisor(E.size)
        return gradient


class CrossEntropyLoss(BaseLoss):
    """The mean of -log softmax(z)[label], for logits (..., K) and labels (...). Lesson 05."""

    probabilityCache: Cache = None
    oneHotCache: Cache = None

    def forward(self, predictions: Array, targets: Array) -> float:
        Z = asInput(self, predictions, ("...", "K"))
        labels = asIndices(self, asTargets(self, targets, Z.shape[:-1], Z), Z.shape[-1], "labels")
        shifted = Z - Z.max(axis=-1, keepdims=True)
        P = np.exp(shifted)
        total = P.sum(axis=-1, keepdims=True)
        P /= total
        T = labels[..., None] == np.arange(Z.shape[-1])
        self.probabilityCache, self.oneHotCache = P, T
        losses = np.log(total).ravel() - shifted[T]  # Not -log P, since P may round to 0.
        return float(losses.sum(dtype=np.float64)) / self.getDivisor(labels.size)

    def backward(self) -> Array:
        P, T = recall(self, self.probabilityCache), self.oneHotCache
        gradient: Array = (P - T) / self.getDivisor(P.size // P.shape[-1])
        return gradient


def asTargets(loss: BaseLoss, targets: Array, shape: tuple[int, ...], predictions: Array) -> Array:
    """Targets must fit exactly: (N,) against (N, 1) would broadcast to (N, N) without a word."""
    array = asNumbers(loss, targets, "targets")
    if predictions.size == 0:
        refuse(loss, "at least one sample", f"an empty batch of shape {predictions.shape}")
    if array.shape != shape:
        expected = f"targets of shape {shape} for predictions of shape {predictions.shape}"
        refuse(loss, expected, f"shape {array.shape}")
    return array


def recall(loss: BaseLoss, cache: Array | None) -> Array:
    if cache is None:
        refuse(loss, "a call of forward before backward", "backward first")
    return cache
