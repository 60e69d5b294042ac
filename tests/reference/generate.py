"""Write the reference arrays. Needs PyTorch: `python -m tests.reference.generate`.

nnlib gives only the parameters' shapes. Every result is PyTorch's, in float64.
"""

import zlib
from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch

from tests.reference.cases import (
    BATCH_COUNT,
    LAYERS,
    LOSSES,
    OPTIMIZERS,
    STATISTICS,
    STEP_COUNT,
    makeNetwork,
    network,
)


def drawReals(generator, shape):
    return torch.tensor(generator.normal(size=tuple(shape)), requires_grad=True)


def drawParameters(generator, layer):
    return [drawReals(generator, each.shape) for each in layer.getParameters()]


def numbered(name, tensors):
    return {f"{name}{index}": tensor.clone() for index, tensor in enumerate(tensors)}


def recordLayer(case, generator):
    if case.indexCount:
        X = torch.tensor(generator.integers(0, case.indexCount, case.inputShape))
    else:
        X = drawReals(generator, case.inputShape)
    if case.hasTies:
        X = X.detach().round().requires_grad_()
    parameters = drawParameters(generator, case.ours())
    Y = case.theirs(torch, X, *parameters)
    G = drawReals(generator, Y.shape)
    Y.backward(G)
    return {
        "input": X,
        "output": Y,
        "outputGradient": G,
        **({} if case.indexCount else {"inputGradient": X.grad}),
        **numbered("parameter", parameters),
        **numbered("gradient", [each.grad for each in parameters]),
    }


def recordStatistics(case, generator):
    module = case.theirs(torch).double()
    batches = 2 * drawReals(generator, (BATCH_COUNT, *case.inputShape)) + 1
    for batch in batches:
        module(batch)

    def predict(torch, X, gain, shift):
        return torch.func.functional_call(module.eval(), {"weight": gain, "bias": shift}, X)

    arrays = recordLayer(replace(case, theirs=predict), generator)
    return arrays | {
        "batches": batches,
        "mean": module.running_mean,
        "variance": module.running_var,
    }


def recordLoss(case, generator):
    Y = drawReals(generator, case.inputShape)
    if case.indexCount:
        T = torch.tensor(generator.integers(0, case.indexCount, case.inputShape[:-1]))
    else:
        T = drawReals(generator, case.inputShape)
    value = case.theirs(torch, Y, T)
    value.backward()
    return {"input": Y, "targets": T, "output": value, "inputGradient": Y.grad}


def recordOptimizer(case, generator):
    parameters = drawParameters(generator, makeNetwork())
    X, T = drawReals(generator, case.inputShape), drawReals(generator, (case.inputShape[0], 2))
    arrays = {"input": X, "targets": T, **numbered("parameter", parameters)}
    optimizer, path = case.theirs(torch, parameters), []
    for _ in range(STEP_COUNT):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(network(torch, X, *parameters), T).backward()
        optimizer.step()
        path.append(torch.cat([each.flatten() for each in parameters]))
    return arrays | {"path": torch.stack(path)}


def main():
    files = defaultdict(dict)
    for cases, record in (
        (LAYERS, recordLayer),
        (STATISTICS, recordStatistics),
        (LOSSES, recordLoss),
        (OPTIMIZERS, recordOptimizer),
    ):
        for case in cases:
            # Seeded by name, so that a new row leaves the other rows' numbers alone.
            generator = np.random.default_rng(zlib.crc32(case.name.encode()))
            for key, tensor in record(case, generator).items():
                files[case.path][f"{case.name}.{key}"] = tensor.detach().numpy()
    for path, arrays in files.items():
        np.savez_compressed(path, torchVersion=str(torch.__version__), **arrays)
        print(f"{path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
