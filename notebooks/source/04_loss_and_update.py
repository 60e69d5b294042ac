# %% [markdown]
r"""
# 04 · The loss and the update

A layer turns an upstream gradient into gradients for its parameters. Learning needs two more parts: a loss, which makes the first gradient, and an update, which turns the last ones into better parameters.

By the end you will be able to derive and write both, work out which learning rates can succeed, and say where the division by the batch size belongs. You need the chain rule from [lesson 01](01_derivatives.ipynb) and the three gradients of [lesson 02](02_linear_layer.ipynb).
"""

# %% tags=["folded"]
# Run this cell first: it imports what the lesson uses.
import numpy as np

import nnlib
from nnlib import BaseLoss, LinearLayer, MSELoss, SGDOptimizer, assertGradients, checkGradients
from nnlib.course import (
    Matrix,
    checkAll,
    checkAnswer,
    checkLayer,
    checkWork,
    drawMatrices,
    explore,
    loadPenguins,
    newFigure,
    showFigure,
    slider,
    useStyle,
)
from nnlib.course.figures.descent import BIASES, WEIGHTS, drawFit, drawLossCurves, drawSurface

useStyle()

# %% [markdown]
r"""
## How heavy is a penguin?

Researchers at Palmer Station in Antarctica measured these 333 penguins. We want to predict a bird's mass from the length $x$ of its flipper, with a line $y = wx + b$. That is a linear layer with one input and one output. Predicting a quantity like this is called **regression**, and the true masses are the **targets** $T$.

A layer wants one sample to a row. `[:, None]` gives an array a new axis of length 1, which turns a flat array of shape $(N,)$ into a column of shape $(N, 1)$.
"""

# %%
penguins = loadPenguins()
flippers = penguins.flipperLength[:, None]  # In millimetres.
masses = penguins.bodyMass[:, None] / 1000  # In kilograms.

figure, axes = newFigure(width=5.0, height=3.0)
drawFit(axes, flippers, masses, "flipper length (mm)")
showFigure(figure, "Body mass rises from about 3 to 6 kg as flippers grow from 170 to 230 mm.")

# %% [markdown]
r"""
Lesson 02 moved a letter onto its target with a short recipe: pass the misses back as $G$, and subtract 0.1 times each gradient. It found six numbers. Here there are only two to find.
"""


# %%
def makeLine(w, b, layerClass=LinearLayer):
    layer = layerClass(1, 1)
    layer.weights[...], layer.bias[...] = w, b
    return layer


layer = makeLine(0, 0)
for step in range(5):
    misses = layer.forward(flippers) - masses
    print(f"step {step}: the average miss is {np.abs(misses).mean():.2g} kg")
    layer.backward(misses)
    layer.weights -= 0.1 * layer.gradWeights
    layer.bias -= 0.1 * layer.gradBias

assert np.abs(misses).mean() > 6e24  # The mass of the Earth.

# %% [markdown]
r"""
After four steps, the average miss is more than the mass of the Earth. Every gradient was correct. **Why did the same recipe work there and explode here?** To find out, we take it apart: first the loss, then the step.

## The mean squared error

Let $Y$ be the predictions and $T$ the targets. Both have shape $(N, M)$: $N$ samples, and $M$ numbers to predict for each. Call the misses the **errors**, $E = Y - T$.

Adding the errors up would let a miss of $+1$ cancel a miss of $-1$, so we square them first. Then we take the mean of all $NM$ squares, so that the score does not grow merely because we measured more birds. This is the **mean squared error**, or MSE:

$$\boxed{L = \frac{1}{NM} \sum_{n} \sum_{j} (Y_{nj} - T_{nj})^2} \tag{1}$$

The last layer needs $G = \partial L / \partial Y$. Fix one prediction $Y_{nj}$. It appears in just one of the $NM$ terms, so the others have derivative 0:

$$\begin{aligned}
\frac{\partial L}{\partial Y_{nj}} &= \frac{1}{NM} \, \frac{\partial}{\partial Y_{nj}} (Y_{nj} - T_{nj})^2 && \text{one term is left, with its constant factor} \\
&= \frac{1}{NM} \cdot 2 \, (Y_{nj} - T_{nj}) \cdot \frac{\partial (Y_{nj} - T_{nj})}{\partial Y_{nj}} && \text{the chain rule, for a square} \\
&= \frac{2}{NM} \, (Y_{nj} - T_{nj}) && \text{the target is fixed, so the last factor is 1.}
\end{aligned}$$

No sum is left, so the matrix form is the same formula without its indices:

$$\boxed{G = \frac{2}{NM} \, (Y - T)} \qquad (N, M), \text{ the shape of } Y. \tag{2}$$
"""

# %% [markdown]
r"""
### With pencil and paper

Take $N = 3$ and $M = 2$:

$$Y = \begin{pmatrix} 2 & 0 \\ 1 & 4 \\ 3 & 5 \end{pmatrix} \qquad T = \begin{pmatrix} 1 & 2 \\ 1 & 1 \\ 4 & 2 \end{pmatrix} \qquad E = \begin{pmatrix} 1 & -2 \\ 0 & 3 \\ -1 & 3 \end{pmatrix}$$

The squares add up to $1 + 4 + 0 + 9 + 1 + 9 = 24$, so $L = 24 / 6 = 4$, and $G = \frac{2}{6} E = E / 3$. A prediction that is too high has a positive gradient, one that is too low has a negative one, and the exact one is left alone.

### The loss as a class

A loss is a subclass of `BaseLoss`. It sits at the end of the chain, so its contract differs from a layer's in two ways.

1. `forward(predictions, targets)` takes two arrays and returns one number. It keeps what `backward` will need.
2. `backward()` takes **no argument**. Nothing comes after the loss, so its upstream gradient is $\partial L / \partial L = 1$. It returns $G$, for the last layer's `backward`. The targets are data, and get no gradient.
"""


# %%
class MeanSquaredError(BaseLoss):
    def forward(self, predictions, targets):
        if predictions.shape != targets.shape:  # You will see why in a moment.
            raise ValueError(f"predictions are {predictions.shape}, targets are {targets.shape}")
        self.errorCache = predictions - targets
        return float(np.mean(self.errorCache**2))  # Equation (1)

    def backward(self):
        E = self.errorCache
        return 2 * E / E.size  # Equation (2). E.size counts every entry: N M.


Y = np.array([[2.0, 0], [1, 4], [3, 5]])
T = np.array([[1.0, 2], [1, 1], [4, 2]])

for loss in (MeanSquaredError(), MSELoss()):  # Ours, and the one in nnlib.
    assert loss.forward(Y, T) == 4
    assert np.allclose(loss.backward(), np.array([[1, -2], [0, 3], [-1, 3]]) / 3)

assertGradients(MeanSquaredError(), Y, targets=T)

# %% [markdown]
r"""
Our class, `nnlib.MSELoss` and the pencil agree. Given `targets`, the checker nudges each prediction and watches the loss itself.

The classic mistake is to take the mean in `forward` and forget it in `backward`. The gradient then points the right way, so training may even seem to work, but its size is wrong.
"""


# %%
class ForgetfulError(MeanSquaredError):
    def backward(self):
        return 2 * self.errorCache  # Should be divided by N M.


report = checkGradients(ForgetfulError(), Y, targets=T)
assert {finding.cause for finding in report.findings} == {"batch-scale"}
report

# %% [markdown]
r"""
### The trap: $(N,)$ against $(N, 1)$

A layer with one output returns a column, of shape $(N, 1)$. Targets read from a file are usually flat, of shape $(N,)$. **Predict:** if three predictions are exactly right, what is `np.mean((column - flat) ** 2)`?
"""

# %%
flat = np.array([3.0, 4, 6])
column = flat[:, None]  # Perfect predictions.
errors = column - flat

figure, axes = newFigure(height=2.4)
matrices = [
    Matrix("(3, 1)", column),
    "−",
    Matrix("(3,)", flat),
    "=",
    Matrix("(3, 3)", errors, marked=np.eye(3, dtype=bool)),
]
drawMatrices(axes, matrices, caption=f"mean of the squares = {np.mean(errors**2):.2f}, not 0")
showFigure(figure, "A column minus a flat array is a square. Only its diagonal holds the zeros.")
assert errors.shape == (3, 3)
assert np.isclose(np.mean(errors**2), 28 / 9)

# %% [markdown]
r"""
Broadcasting lines shapes up from the right, so it treats $(3,)$ as a row, $(1, 3)$. It then copies the column across and the row down. Every prediction is compared with **every** target, and only the marked diagonal holds the errors that we meant. The mean hides the shape, and NumPy gives no warning.

This loss asks each prediction to be close to all the birds at once. So it prefers a model that ignores the flipper to one that is always right. That is why a loss should refuse shapes that differ. The cure is `targets[:, None]`.
"""

# %%
flatMasses = masses[:, 0]
alwaysAverage = np.full_like(masses, masses.mean())  # A column with one guess in every row.

perfectScore = np.mean((masses - flatMasses) ** 2)
averageScore = np.mean((alwaysAverage - flatMasses) ** 2)
print(f"always right: {perfectScore:.2f}    always the average: {averageScore:.2f}")
assert averageScore < 0.6 * perfectScore

try:
    MSELoss().forward(masses, flatMasses)
except ValueError as error:
    print(error)
else:
    raise AssertionError("MSELoss should have refused these shapes.")

# %% [markdown]
r"""
## Why the negative gradient lowers the loss

List all the parameters as $\theta_0, \theta_1, \dots$, and write $g_p = \partial L / \partial \theta_p$ for the gradient of number $p$. Move each by a small amount $\Delta\theta_p$. Each move changes the loss by its rate times its size, and for small moves these changes add:

$$\Delta L \approx \sum_p g_p \, \Delta\theta_p.$$

We are free to choose the moves. Choose $\Delta\theta_p = -\eta \, g_p$, for a small positive number $\eta$ (eta), the **learning rate**. Then

$$\Delta L \approx \sum_p g_p \cdot (-\eta \, g_p) = -\eta \sum_p g_p^2. \tag{3}$$

A square is never negative, so the loss falls unless every $g_p$ is 0. No other small move of the same length does better: the first sum is the dot product of the gradient with the move, and a dot product is most negative when its two vectors point in opposite directions. Taking this step again and again is **gradient descent**:

$$\boxed{\theta \leftarrow \theta - \eta \, \frac{\partial L}{\partial \theta}} \tag{4}$$

The arrow means "is replaced by". An object that applies such a rule is an **optimizer**.
"""


# %%
class GradientDescent:
    def __init__(self, learningRate):
        self.learningRate = learningRate

    def step(self, model):
        for parameter, gradient in zip(model.getParameters(), model.getGradients(), strict=True):
            parameter -= self.learningRate * gradient  # Equation (4)


# %% [markdown]
r"""
The `-=` matters. It changes the layer's own array, where `parameter = parameter - ...` would make a new array and leave the layer as it was.

One step of training now goes forward through the layer and the loss, backward through both, and then updates. `descend` repeats them, and records the **path**: the pair $(w, b)$ at the start and after each step. `lossesOf` scores each pair in such a list.
"""


# %%
def descend(layer, loss, optimizer, inputs, stepCount):
    path = [(layer.weights.item(), layer.bias.item())]  # item() takes out the only entry.
    for _ in range(stepCount):
        predictions = layer.forward(inputs)
        loss.forward(predictions, masses)
        layer.backward(loss.backward())
        optimizer.step(layer)
        path.append((layer.weights.item(), layer.bias.item()))
    return np.array(path)


def lossesOf(lines, inputs):
    return np.array([np.mean((w * inputs + b - masses) ** 2) for w, b in lines])


ours = descend(makeLine(0, 0), MeanSquaredError(), GradientDescent(1e-6), flippers, 20)
theirs = descend(makeLine(0, 0), MSELoss(), SGDOptimizer(1e-6), flippers, 20)
assert np.allclose(ours, theirs, rtol=1e-9, atol=0)
print("Twenty steps of our loss and optimizer agree with nnlib's.")

# %% [markdown]
r"""
`nnlib` calls its optimizer `SGDOptimizer`, for *stochastic* gradient descent. That is rule (4) with a different random batch of samples at each step, as in lesson 06. Here every step sees all the birds.

Equation (3) has an $\approx$ in it, because the gradient describes the loss only where we stand. Let us compare the change that it promises with the change that one step brings.
"""

# %%
kept = {}
for rate in (1e-7, 1e-6, 1e-5, 1e-4):
    layer = makeLine(0, 0)
    before, after = lossesOf(descend(layer, MSELoss(), SGDOptimizer(rate), flippers, 1), flippers)
    promised = -rate * (layer.gradWeights.item() ** 2 + layer.gradBias.item() ** 2)
    kept[rate] = (after - before) / promised
    print(f"rate {rate:.0e}:   promised {promised:+8.2f}   got {after - before:+8.2f}")

assert 0.99 < kept[1e-7] < 1.01  # The promise is kept.
assert kept[1e-4] < -1  # The loss went up.

# %% [markdown]
r"""
A tiny step keeps the promise. A rate of $10^{-4}$ already jumps over the lowest point, and lands higher than it began. So is the cure a small rate, and patience?

## A small rate is not enough

To judge, we need the right answer. For a linear layer under the MSE there is a direct way to get it, called **least squares**, and `np.linalg.lstsq` carries it out. It knows no bias, so we put a column of ones beside the inputs: the weight of that column is $b$. Deeper networks have no such shortcut, which makes this a rare chance to mark gradient descent's work.
"""


# %%
def leastSquares(inputs):
    withOnes = np.hstack([inputs, np.ones_like(inputs)])  # Side by side: (N, 2).
    return np.linalg.lstsq(withOnes, masses, rcond=None)[0][:, 0]  # The best (w, b).


bestLine = leastSquares(flippers)
bestLoss = lossesOf([bestLine], flippers)[0]

paths = {
    rate: descend(makeLine(0, 0), MSELoss(), SGDOptimizer(rate), flippers, stepCount)
    for rate, stepCount in [(3e-5, 10), (2e-5, 5000), (1e-6, 5000)]
}
curves = {f"rate {rate:.0e}": lossesOf(path, flippers) for rate, path in paths.items()}

assert curves["rate 3e-05"][-1] > 100 * curves["rate 3e-05"][0]
assert min(curves["rate 2e-05"][-1], curves["rate 1e-06"][-1]) > 2 * bestLoss
assert paths[2e-5][-1, 0] < 0.5 * bestLine[0]
print(f"(w, b) by least squares: {bestLine}    after 5,000 steps: {paths[2e-5][-1]}")

# %% tags=["folded"]
# Draw the three runs, and the line where the best of them ended.
figure, (left, right) = newFigure(columns=2)
drawLossCurves(left, curves, bestLoss)
left.set_xscale("symlog", linthresh=1)  # Logarithmic, but with room for step 0.
left.set(xlim=(0, 5000), title="Too fast, or stuck")
drawFit(right, flippers, masses, "flipper length (mm)", paths[2e-5][-1], bestLine)
right.set_title("After 5,000 steps at rate 2e-05")
showFigure(
    figure,
    "Left: one loss curve explodes, and two level off at twice the least-squares loss. "
    "Right: the line from gradient descent is much flatter than the least-squares line.",
)

# %% [markdown]
r"""
At $3 \cdot 10^{-5}$ the loss grows without limit: the run **diverges**. At the two smaller rates it drops quickly and then all but stops, at twice the best loss. The curve looks finished, yet the line has less than half the slope that it should have, and the bias has hardly left 0.

## What limits the learning rate

With two parameters we can work out exactly what a step does. Bird $n$ has the flipper $x_n$ and the mass $t_n$. Write a bar for a mean over the birds, so that $\overline{x}$ is the mean flipper length. Each error is $e_n = w x_n + b - t_n$, and equation (2) with $M = 1$ gives $G_n = 2 e_n / N$. Put that into lesson 02's formulas:

$$\frac{\partial L}{\partial w} = \sum_n x_n G_n = 2 \, \overline{x e}, \qquad \frac{\partial L}{\partial b} = \sum_n G_n = 2 \, \overline{e}.$$

Let $(w^*, b^*)$ be the best line and $e^*_n$ its errors. Measure how far we are from it by $u = w - w^*$ and $v = b - b^*$. Subtracting $e^*_n = w^* x_n + b^* - t_n$ from $e_n$ leaves $u x_n + v$. So put $e^*_n + u x_n + v$ in place of $e_n$, and take the means term by term:

$$\frac{\partial L}{\partial w} = 2 \, \big(\overline{x e^*} + \overline{x^2} \, u + \overline{x} \, v\big), \qquad \frac{\partial L}{\partial b} = 2 \, \big(\overline{e^*} + \overline{x} \, u + v\big).$$

At the lowest point, where $u = v = 0$, both derivatives are 0. So the two terms with $e^*$ are 0. The best line stays put, so a step that subtracts $\eta \, \partial L / \partial w$ from $w$ subtracts the same from $u$, and likewise for $b$ and $v$. Rule (4) becomes

$$u \leftarrow \big(1 - 2\eta \, \overline{x^2}\big) \, u - 2\eta \, \overline{x} \, v, \qquad v \leftarrow (1 - 2\eta) \, v - 2\eta \, \overline{x} \, u. \tag{5}$$
"""

# %% [markdown]
r"""
Look at the two factors in brackets. A distance shrinks when it is multiplied by a number between $-1$ and $1$, and quickly when that number is near 0.

- **The weight** needs $1 - 2\eta \, \overline{x^2} > -1$, that is, $\eta < 1 / \overline{x^2}$. Flippers are about 200 mm long, so $\overline{x^2}$ is about 40,000, and the limit is about $2.5 \cdot 10^{-5}$. It lies between our run that diverged and our runs that did not.
- **The bias** has the factor $1 - 2\eta$. At such a rate that is 0.99995, so it barely moves.

The terms with $\overline{x}$ make this worse. They tie the two together, so that a wrong weight can make up for a wrong bias, and then both gradients are nearly 0.

One rate has to serve both parameters, and none can. The fault is in the size of the inputs, and in their distance from 0.

## Standardizing the features

Equation (5) also says which inputs we would like: those with $\overline{x} = 0$ and $\overline{x^2} = 1$. We can have them. Subtract the mean $\mu = \overline{x}$, and divide by the **standard deviation** $\sigma$, the square root of the mean of $(x - \mu)^2$. This $\sigma$ is a number, and has nothing to do with the sigmoid.

$$\boxed{\hat{x} = \frac{x - \mu}{\sigma}} \tag{6}$$

The subtraction makes the mean 0, and the division makes the mean square $\sigma^2 / \sigma^2 = 1$. This is called **standardizing**. Nothing is lost, because a line in $\hat{x}$ is still a line in $x$. With several features, each column gets its own $\mu$ and $\sigma$. Keep them: a new bird must be converted with the same numbers.
"""


# %%
def standardize(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)  # axis=0: one number for each column.


standardized = standardize(flippers)
assert np.isclose(standardized.mean(), 0)
assert np.isclose(np.mean(standardized**2), 1)
assert 2e-5 < 1 / np.mean(flippers**2) < 3e-5  # The limit for millimetres.

# %% [markdown]
r"""
For a standardized input, equation (5) falls apart into two copies of one rule:

$$u \leftarrow (1 - 2\eta) \, u, \qquad v \leftarrow (1 - 2\eta) \, v. \tag{7}$$

### Walking down the loss surface

Every pair $(w, b)$ is a line, and every line has a loss. Think of that loss as a height above the $(w, b)$ plane: the **loss surface**. The left panel is a map of it. Each grey ring joins points of equal loss, and darker is higher. The walk starts at the square and ends at the hollow dot, and the star is the least-squares answer.

**Predict from equation (7), before you move anything.** Which rate reaches the star in a single step? What happens at 0.9? And at exactly 1? Choose a rate, then move the steps up from 0, one at a time.
"""


# %%
def measureSurface(inputs):
    return np.array([lossesOf([(w, b) for w in WEIGHTS], inputs) for b in BIASES])  # On a grid.


def walk(inputs, rate, stepCount):
    return descend(makeLine(2.5, 7), MSELoss(), SGDOptimizer(rate), inputs, stepCount)


surface, star = measureSurface(standardized), leastSquares(standardized)


def drawWalk(figure, rate, stepCount):
    path = walk(standardized, rate, stepCount)
    left, right = figure.subplots(1, 2, width_ratios=[1, 1.25])
    drawSurface(left, surface, path, star)
    drawFit(right, standardized, masses, "standardized flipper length", path[-1], star)
    left.set_title(f"loss {lossesOf(path, standardized)[-1]:.3f}   (lowest: {bestLoss:.3f})")
    right.set(xticks=[-2, 0, 2], yticks=[0, 5, 10], ylim=(0, 10))
    right.set_title(f"The line at step {stepCount}")


explore(
    drawWalk,
    "Left: circular contours, and a path that heads straight for the centre in shrinking steps. "
    "Right: the line at the end of the path, nearing the least-squares line through the penguins.",
    height=3.6,
    rate=slider("learning rate", [0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0, 1.05], start=0.1),
    stepCount=slider("steps", range(31), start=6),
)

# %% [markdown]
r"""
The rings are circles, so the negative gradient points straight at the star, and the rate decides only how far we go.

| Rate $\eta$ | Factor $1 - 2\eta$ | The walk |
|---|---|---|
| below 0.5 | between 0 and 1 | approaches from one side, in steps that shrink as the slope does |
| 0.5 | 0 | lands on the star in one step |
| between 0.5 and 1 | between $-1$ and 0 | overshoots each time, but by less and less |
| 1 | $-1$ | jumps between two points for ever |
| above 1 | below $-1$ | overshoots by more and more, and leaves the map |

The next cell tests a rate from each row against equation (7). Then it repeats the fit that 5,000 steps could not finish.
"""

# %%
for rate in (0.1, 0.5, 0.9, 1.0, 1.05):
    path = walk(standardized, rate, 10)
    assert np.allclose(path[1:] - star, (1 - 2 * rate) * (path[:-1] - star))  # After, and before.

path = descend(makeLine(0, 0), MSELoss(), SGDOptimizer(0.1), standardized, 50)
print(f"(w, b) by least squares: {star}    after 50 steps: {path[-1]}")
assert np.allclose(path[-1], star, atol=1e-3)
assert np.allclose([*star, flippers.std()], [0.7, 4.2, 14], atol=0.05)
assert np.isclose(lossesOf(path, standardized)[-1], bestLoss)  # The best loss in millimetres too.

# %% [markdown]
r"""
Fifty steps, at the rate 0.1 of lesson 02, match least squares. The numbers can be read, too: a bird with an average flipper weighs about 4.2 kg, and each standard deviation of flipper, 14 mm, adds about 0.7 kg.

The limit of 1 and the one-step landing belong to this perfectly round bowl. To see how the raw surface differs, undo a little of the standardizing: keep the spread, and move the mean away from 0.
"""

# %%
figure, panels = newFigure(columns=3, height=3.4, sharey=True)
distances = []
for axes, mean in zip(panels, (0, 1, 2.5), strict=True):
    inputs = standardized + mean
    path, best = walk(inputs, 0.1, 30), leastSquares(inputs)
    distances.append(np.linalg.norm(path[-1] - best))  # The length of what is left to go.
    drawSurface(axes, measureSurface(inputs), path, best)
    axes.set_title(f"mean of the input: {mean}")
    axes.label_outer()
showFigure(
    figure,
    "Three maps, each with 30 steps. As the input's mean grows, circles become a narrow valley. "
    "In the last, the path zigzags across the valley, creeps along it and stops short of the star.",
)
assert distances[0] < 0.01 < distances[1] < 1 < distances[2]

# %% [markdown]
r"""
Each panel shows 30 steps at rate 0.1. The bowl becomes a valley: its steep walls limit the rate, and its nearly flat floor sets the time. The real flippers have a mean of about 14 standard deviations, far beyond the last panel. Our stuck runs had reached the floor of that valley and were creeping along it. Lesson 08 builds optimizers for valleys that standardizing cannot remove.

That is half of the opening puzzle. The other half is that lesson 02's loss was a *sum*, so its gradient grew with the number of rows: ten corners there, 333 birds here.

## Sum or mean: who divides by $N$?

We want a step that does not grow with the batch, so something must divide by $N$. In this course, as in PyTorch, **the loss averages and the layers sum**. Other code does it the other way round: the loss is a plain sum, and each layer averages its own parameters' gradients.

Call the summed loss $S$. It is equation (1) without the fraction, so its gradient $G^S$ is equation (2) without it. The raised $S$ is a label, not a power.

$$S = \sum_{n} \sum_{j} E_{nj}^2, \qquad G^S = \frac{\partial S}{\partial Y} = 2E.$$

`MSELoss(reduction="sum")` computes these. A **reduction** is the way that many terms become one number. Here is the layer that goes with it. In the style of such code, it also takes its own step.
"""


# %%
class FullConnection(LinearLayer):  # The same forward pass and the same starting weights.
    averagesOverBatch = True

    def backward(self, outputGradient):
        X, G = self.inputCache, outputGradient
        self.gradWeights[...] = X.T @ G / len(X)  # len(X) is N.
        self.gradBias[...] = G.mean(axis=0, keepdims=True)
        return G @ self.weights.T  # Not divided.

    def update(self, learningRate=0.001):
        self.weights -= learningRate * self.gradWeights
        self.bias -= learningRate * self.gradBias


assertGradients(FullConnection(2, 4, randomSeed=0), Y)

# %% [markdown]
r"""
In lesson 02 the checker called a mean over the batch a mistake, and these are indeed not the derivatives of $S$. They are the derivatives of $S / N$. `averagesOverBatch = True` declares that we mean it, so the checker multiplies the parameters' gradients by $N$ before it compares. The library's version of this class is `nnlib.FullConnectionLayer`.

### One output: the same step

Equation (2) says that the averaged loss sends back $G = G^S / (NM)$. A constant factor can be moved out of a matrix product, so the two conventions give the weights these gradients:

$$\begin{aligned}
\text{mean loss, summing layer:} \quad & X^\top \frac{G^S}{NM} = \frac{X^\top G^S}{NM} \\[8pt]
\text{summed loss, averaging layer:} \quad & \frac{X^\top G^S}{N}
\end{aligned} \tag{8}$$

With $M = 1$ the two are equal. So are the bias's two gradients, which have a sum of rows in place of the product.

To test that, `takeStep` builds one layer, or several in a row, from fixed seeds. It trains for one step, and returns how far every parameter moved. `ravel` lays an array out flat, and `np.concatenate` joins flat arrays into one.
"""


# %%
def readParameters(layers):
    return np.concatenate([each.ravel() for layer in layers for each in layer.getParameters()])


def takeStep(layerClass, loss, targets, shapes, rate=0.1):
    layers = [layerClass(*shape, randomSeed=seed) for seed, shape in enumerate(shapes)]
    before, values = readParameters(layers), standardized
    for layer in layers:
        values = layer.forward(values)
    loss.forward(values, targets)
    gradient = loss.backward()
    for layer in reversed(layers):
        gradient = layer.backward(gradient)
        if hasattr(layer, "update"):
            layer.update(rate)
        else:
            SGDOptimizer(rate).step(layer)
    return readParameters(layers) - before


def isSame(one, other):  # Equal up to rounding, and not because nothing moved.
    return np.allclose(one, other, rtol=1e-9, atol=0) and np.all(one != 0)


# %%
averaged, summed = MSELoss(), MSELoss(reduction="sum")

linearStep = takeStep(LinearLayer, averaged, masses, [(1, 1)])
fullStep = takeStep(FullConnection, summed, masses, [(1, 1)])
print(f"LinearLayer, mean:    {linearStep}\nFullConnection, sum:  {fullStep}")

assert isSame(fullStep, linearStep)
assert isSame(takeStep(nnlib.FullConnectionLayer, summed, masses, [(1, 1)]), linearStep)

# %% [markdown]
r"""
### Several outputs: a factor of $M$

Now predict three things from the flipper: the mass, and the length and depth of the bill. `np.column_stack` makes each flat array a column. **Predict from equation (8):** are the two steps still the same?
"""

# %%
bills = np.column_stack([penguins.billLength, penguins.billDepth]) / 10  # In centimetres.
threeTargets = np.hstack([masses, bills])
N, M = threeTargets.shape

linearStep = takeStep(LinearLayer, averaged, threeTargets, [(1, M)])
fullStep = takeStep(FullConnection, summed, threeTargets, [(1, M)])
print(f"FullConnection's step / LinearLayer's step: {fullStep / linearStep}")
assert isSame(fullStep, M * linearStep)

# %% [markdown]
r"""
They are not. `MSELoss` divides by all $NM$ entries, but the layer divides by the $N$ rows only. Both steps have the same direction, and the averaging layer's is $M$ times as long. The two programs descend different losses, $S / (NM)$ and $S / N$.

There are two ways to make them agree. Give the averaging layer the rate $\eta / M$. Or give `LinearLayer` the loss $S / N$, which averages over the samples and *adds* over the outputs. That one is the exact counterpart of the other convention, for any $M$.
"""


# %%
class MeanOverSamples(BaseLoss):
    def forward(self, predictions, targets):
        self.errorCache = predictions - targets
        return float(np.sum(self.errorCache**2) / len(predictions))  # S / N

    def backward(self):
        return 2 * self.errorCache / len(self.errorCache)


def assertSameSteps(targets, shapes):
    M = targets.shape[1]
    overSamples = takeStep(LinearLayer, MeanOverSamples(), targets, shapes)
    overEntries = takeStep(LinearLayer, averaged, targets, shapes)
    for layerClass in (FullConnection, nnlib.FullConnectionLayer):
        assert isSame(takeStep(layerClass, summed, targets, shapes), overSamples)
        assert isSame(takeStep(layerClass, summed, targets, shapes, rate=0.1 / M), overEntries)
    print(f"Weights of shapes {shapes}: all {len(overSamples)} parameters take the same step.")


assertGradients(MeanOverSamples(), Y, targets=T)
assertSameSteps(threeTargets, [(1, M)])

# %% [markdown]
r"""
### Two layers: why the input gradient is not divided

`FullConnection` divides two of its three gradients. To see why the third is spared, stack two layers: $H = X W_1 + b_1$, and then $Y = H W_2 + b_2$. Follow the factor $1/N$ backward under each convention.

| | Loss $S / N$, summing layers | Loss $S$, averaging layers |
|---|---|---|
| the loss sends | $G^S / N$ | $G^S$ |
| $W_2$ gets | $H^\top (G^S / N)$ | $(H^\top G^S) / N$ |
| layer 2 sends | $(G^S / N) \, W_2^\top$ | $G^S W_2^\top$ |
| $W_1$ gets | $X^\top (G^S / N) \, W_2^\top$ | $(X^\top G^S W_2^\top) / N$ |

On the left, the factor enters once and travels with the gradient. On the right, what travels is always the gradient of the sum, and each layer divides only what it keeps. Either way, **each parameter's gradient is divided exactly once**.

If layer 2 also divided what it sends, layer 1 would divide that again, and get $1 / N^2$. With three layers, the first would get $1 / N^3$.
"""


# %%
class DividesEverything(FullConnection):
    def backward(self, outputGradient):
        return super().backward(outputGradient) / len(outputGradient)  # Should not be divided.


stack = [(1, 4), (4, M)]
assertSameSteps(masses, [(1, 4), (4, 1)])
assertSameSteps(threeTargets, stack)

rightStep = takeStep(FullConnection, summed, threeTargets, stack)
wrongStep = takeStep(DividesEverything, summed, threeTargets, stack)
assert isSame(wrongStep[:8], rightStep[:8] / N)  # Layer 1 has 4 weights and 4 biases.
assert isSame(wrongStep[8:], rightStep[8:])  # Layer 2 does not notice.
print(f"DividesEverything: layer 1's step is {rightStep[0] / wrongStep[0]:.0f} times too short.")

# %% [markdown]
r"""
### Mixing the conventions

Each convention is right by itself. The danger is a layer from one and a loss from the other. An averaging layer under an averaged loss gets

$$\frac{1}{N} \, X^\top \frac{G^S}{NM} = \frac{X^\top G^S}{N^2 M},$$

which is **divided by $N$ twice**. A summing layer under a summed loss is never divided at all. Here are all four pairs, on the masses, at the same rate.
"""

# %%
rightStep = takeStep(LinearLayer, averaged, masses, [(1, 1)])
assert isSame(takeStep(nnlib.FullConnectionLayer, averaged, masses, [(1, 1)]), rightStep / N)
assert isSame(takeStep(LinearLayer, summed, masses, [(1, 1)]), rightStep * N)

pairs = {
    "LinearLayer, mean": (LinearLayer, averaged),
    "FullConnection, sum": (FullConnection, summed),
    "FullConnection, mean: divided twice": (FullConnection, averaged),
    "LinearLayer, sum: never divided": (LinearLayer, summed),
}
curves = {}
for name, (layerClass, loss) in pairs.items():
    path = descend(makeLine(0, 0, layerClass), loss, SGDOptimizer(0.1), standardized, 25)
    curves[name] = lossesOf(path, standardized)

linear, full, twice, never = curves.values()
assert isSame(linear, full) and linear[-1] < 1.01 * bestLoss
assert 0.95 * twice[0] < twice[-1] < twice[0]
assert never[1] > 1000 * never[0]

figure, axes = newFigure(width=6.5, height=3.6)
drawLossCurves(axes, curves, bestLoss)
showFigure(
    figure,
    "The two matched pairs share one curve, which falls to the least-squares loss. The pair "
    "that divides twice stays nearly level. The pair that never divides leaves the top at once.",
)

# %% [markdown]
r"""
The two matched pairs lie on one curve. The pair that never divides explodes at its first step, even on standardized input. The opening cell had this fault as well as the millimetres.

The pair that divides twice is harder to notice. Its loss does fall, with steps 333 times too short, and both of its parts pass their own gradient checks. You could hide the fault with a larger rate, until the day you changed the batch size. So the `Trainer` of lesson 06 refuses that pair.

## Your turn

### Exercise 1: one step by hand

A `LinearLayer` with $w = 1$ and $b = 0$ sees two samples, $x = 1$ and $x = 3$, whose targets are 2 and 6. On paper, find the mean squared error, and then $w$ and $b$ after one step of gradient descent with $\eta = 0.1$.
"""

# %% tags=["exercise"]
myLoss = None
myWeight = None
myBias = None

# %% tags=["check"]
# Run this cell to check exercise 1.
uphill, undivided = "That is uphill. Subtract the gradient.", "G needs its division by N M."
checkAll(
    myLoss=checkAnswer(myLoss, 5, [(10, "That is the sum. Take the mean.")]),
    myWeight=checkAnswer(myWeight, 2, [(0, uphill), (3, undivided), (1.5, "G needs its 2.")]),
    myBias=checkAnswer(myBias, 0.4, [(-0.4, uphill), (0.8, undivided), (0.2, "G needs its 2.")]),
)

# %% [markdown] tags=["hint"]
r"""
Go in the order of `descend`: the predictions, the errors, $G$ from equation (2), then $X^\top G$ and the sum of $G$, and last rule (4).
"""

# %% [markdown] tags=["solution"]
r"""
The predictions are 1 and 3, so the errors are $-1$ and $-3$, and $L = (1 + 9) / 2 = 5$. With $NM = 2$, $G$ equals the errors. The weight's gradient is $1 \cdot (-1) + 3 \cdot (-3) = -10$, and the bias's is $-4$. So $w = 1 + 0.1 \cdot 10 = 2$ and $b = 0 + 0.1 \cdot 4 = 0.4$.
"""

# %% tags=["solution"]
myLoss = 5
myWeight = 2
myBias = 0.4

# %% tags=["wrong"]
myLoss = 10
myWeight = 0
myBias = 0.8

# %% [markdown]
r"""
### Exercise 2: carry a learning rate across

A program trains well with `FullConnectionLayer`, `MSELoss(reduction="sum")` and the rate 0.02, on batches of $N = 50$ samples with $M = 4$ outputs. You rewrite it with `LinearLayer`. Which rate gives exactly the same steps if you use `MSELoss()`? And which, if you keep the summed loss?
"""

# %% tags=["exercise"]
myRateForMean = None
myRateForSum = None

# %% tags=["check"]
# Run this cell to check exercise 2.
checkAll(
    myRateForMean=checkAnswer(
        myRateForMean,
        0.08,
        [
            (0.02, "That holds for one output. What does `MSELoss()` divide by?"),
            (0.005, "The new gradient is smaller than the old, so the rate must be larger."),
        ],
    ),
    myRateForSum=checkAnswer(
        myRateForSum, 0.0004, [(1, "The new gradient is larger, so the rate must be smaller.")]
    ),
)

# %% [markdown] tags=["hint"]
r"""
Write each of the three steps as a number times $X^\top G^S$, as in equation (8). The three numbers must be equal.
"""

# %% [markdown] tags=["solution"]
r"""
The old step is $0.02 / 50$ times $X^\top G^S$. Under the mean, the new one is $\eta / (50 \cdot 4)$ times that matrix, so $\eta = 0.02 \cdot 4$. Under the sum nothing divides, so $\eta = 0.02 / 50$. That second rate has to change whenever the batch size does.
"""

# %% tags=["solution"]
myRateForMean = 0.08
myRateForSum = 0.0004

# %% tags=["wrong"]
myRateForMean = 0.02
myRateForSum = 1

# %% [markdown]
r"""
### Exercise 3: a loss for relative errors

Half a kilogram is a worse miss for a 3 kg bird than for a 6 kg one. This loss measures each error as a fraction of its target, which must not be 0:

$$L = \frac{1}{NM} \sum_n \sum_j \left( \frac{Y_{nj} - T_{nj}}{T_{nj}} \right)^2.$$

Derive $G$, and write both methods.
"""


# %% tags=["exercise"]
class RelativeError(BaseLoss):
    def forward(self, predictions, targets):
        raise NotImplementedError  # Replace this line.

    def backward(self):
        raise NotImplementedError  # Replace this line.


# %% tags=["check"]
# Run this cell to check exercise 3.
checkLayer(RelativeError(), Y, expectedOutput=np.mean((Y / T - 1) ** 2), targets=T)

# %% [markdown] tags=["hint"]
r"""
Follow the three lines that led to equation (2). This time the derivative of what is inside the square is not 1, so `backward` needs the targets too.
"""

# %% [markdown] tags=["solution"]
r"""
Call the relative error $R_{nj} = (Y_{nj} - T_{nj}) / T_{nj}$. Its square has the derivative $2 R_{nj}$, and $\partial R_{nj} / \partial Y_{nj} = 1 / T_{nj}$. The chain rule multiplies them:

$$G_{nj} = \frac{2}{NM} \, \frac{R_{nj}}{T_{nj}}.$$
"""


# %% tags=["solution"]
class RelativeError(RelativeError):
    def forward(self, predictions, targets):
        self.relativeCache, self.targetCache = (predictions - targets) / targets, targets
        return float(np.mean(self.relativeCache**2))

    def backward(self):
        return 2 * self.relativeCache / self.targetCache / self.relativeCache.size


# %% tags=["wrong"]
class RelativeError(RelativeError):
    def forward(self, predictions, targets):
        self.relativeCache = (predictions - targets) / targets
        return float(np.mean(self.relativeCache**2))

    def backward(self):
        return 2 * self.relativeCache / self.relativeCache.size


# %% [markdown]
r"""
### Exercise 4: back to millimetres

Write `fitMasses`. It gets raw features $X$ of shape $(N, D)$ and targets of shape $(N, 1)$. It should standardize the features, train a `LinearLayer` by gradient descent, and return weights $(D, 1)$ and a bias $(1, 1)$ that work on the **raw** features. The check gives it the flipper and both bill measurements, and compares the result with least squares. These three are related to one another, so even after standardizing the bowl is not round: allow a few hundred steps at rate 0.1.
"""


# %% tags=["exercise"]
def fitMasses(X, targets):
    raise NotImplementedError  # Replace this line. End with: return weights, bias


# %% tags=["check"]
# Run this cell to check exercise 4.
def compareWithLeastSquares():
    X = np.column_stack([penguins.flipperLength, penguins.billLength, penguins.billDepth])
    best = np.linalg.lstsq(np.hstack([X, np.ones_like(masses)]), masses, rcond=None)[0]
    weights, bias = fitMasses(X.copy(), masses.copy())
    assert np.all(np.abs(weights) < 1e3), "The weights exploded. Try a lower rate."
    unconverted = [(best[:3] * X.std(axis=0)[:, None], "These are for standardized features.")]
    feedback = checkAll(
        weights=checkAnswer(weights, best[:3], unconverted, tolerance=0.01),
        bias=checkAnswer(bias, best[3:], tolerance=0.01),
    )
    if not feedback and (np.shape(weights), np.shape(bias)) == ((3, 1), (1, 1)):
        yours, lowest = (
            np.mean((X @ W + b - masses) ** 2) for W, b in ((weights, bias), (best[:3], best[3:]))
        )
        assert yours > 1.5 * lowest, (
            f"Close: your loss is {yours:.5f}, and the lowest is {lowest:.5f}. "
            "Take more steps, at a rate near 0.1."
        )
    return feedback


checkWork(compareWithLeastSquares)

# %% [markdown] tags=["hint"]
r"""
After training, put equation (6) into $y = \sum_i \hat{x}_i W_{i,0} + b$, and collect what multiplies each $x_i$ and what is left over.
"""

# %% [markdown] tags=["solution"]
r"""
Substitute, and split the fraction:

$$y = \sum_i \frac{x_i - \mu_i}{\sigma_i} \, W_{i,0} + b = \sum_i x_i \, \frac{W_{i,0}}{\sigma_i} + \Big( b - \sum_i \mu_i \, \frac{W_{i,0}}{\sigma_i} \Big).$$

The raw weights are $W_{i,0} / \sigma_i$, and the bracket is the raw bias.
"""


# %% tags=["solution"]
def fitMasses(X, targets):
    layer, loss, optimizer = LinearLayer(X.shape[1], 1, randomSeed=0), MSELoss(), SGDOptimizer(0.1)
    inputs = standardize(X)
    for _ in range(500):
        loss.forward(layer.forward(inputs), targets)
        layer.backward(loss.backward())
        optimizer.step(layer)
    weights = layer.weights / X.std(axis=0)[:, None]
    return weights, layer.bias - X.mean(axis=0) @ weights


# %% tags=["wrong"]
def fitMasses(X, targets):
    layer, loss, optimizer = LinearLayer(X.shape[1], 1, randomSeed=0), MSELoss(), SGDOptimizer(0.1)
    for _ in range(500):
        loss.forward(layer.forward(standardize(X)), targets)
        layer.backward(loss.backward())
        optimizer.step(layer)
    return layer.weights, layer.bias


# %% [markdown]
r"""
## Recap

| | Formula | In PyTorch |
|---|---|---|
| mean squared error | $L = \frac{1}{NM} \sum_{n,j} (Y_{nj} - T_{nj})^2$ | `torch.nn.MSELoss` |
| its gradient | $G = \frac{2}{NM} (Y - T)$ | `loss.backward()` starts with it |
| gradient descent | $\theta \leftarrow \theta - \eta \, \partial L / \partial \theta$ | `torch.optim.SGD` |
| standardizing | $\hat{x} = (x - \mu) / \sigma$, for each feature | done to the data beforehand |

The steepest direction of the loss surface limits the learning rate, and the flattest sets the number of steps. Standardizing brings the two closer together.

Divide by $N$ exactly once: in the loss, as the rest of this course does, or in each layer's parameter gradients. With $M$ outputs, `MSELoss()` divides by $M$ as well. And give targets the shape of the predictions.

Level 2 of the [practice notebook](practice.ipynb) deals you new layers with parameters, for as long as you want to drill their gradients. Once those come out right, you have all that [assignment A1](assignments/A1.ipynb) asks for.
"""
