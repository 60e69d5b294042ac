# %% [markdown]
r"""
# 15 · Recurrent networks

A recurrent network reads a sequence one step at a time, with the same weights at every step, and keeps a summary of what it has read. Its backward pass has to run through time.

By the end you will be able to show why a reused layer's gradient is a sum over the steps, derive backpropagation through time, and say why a gradient dies out on its way into the past. You need the linear layer of [lesson 02](02_linear_layer.ipynb), tanh from [lesson 03](03_activations.ipynb), clipping from [lesson 08](08_optimizers.ipynb), and tokens and nats from [lesson 14](14_embeddings.ipynb).
"""

# %% tags=["folded"]
# Run this cell first: it imports what the lesson uses.
import numpy as np

import nnlib
from nnlib import (
    AdamOptimizer,
    BaseLayer,
    CrossEntropyLoss,
    EmbeddingLayer,
    FullConnectionLayer,
    LinearLayer,
    SequentialModel,
    Trainer,
    assertGradients,
    checkGradients,
    clipGradients,
)
from nnlib.course import (
    GRADIENT,
    Matrix,
    checkAll,
    checkAnswer,
    checkLayer,
    cutWindows,
    drawMatrices,
    explore,
    findBigramLoss,
    loadCorpus,
    makeCopyTask,
    newFigure,
    showFigure,
    slider,
    useStyle,
)
from nnlib.course.figures.recurrence import drawBackward, drawReach, drawRecall, drawUnrolled

useStyle()

# %% [markdown]
r"""
## Why not count longer pieces?

Lesson 14's model saw one character, and could not beat a table of counts. We could count what follows each piece of 4 characters, or of 16. But a table knows only the pieces that it has met. Here is how often it would be asked about a new one.
"""

# %%
textPath = None  # Or the name of a UTF-8 file of your own.

corpus = loadCorpus(textPath)
known, new = corpus.decode(corpus.trainTokens[:300_000]), corpus.decode(corpus.heldOutTokens)
unseen = {}
for length in (1, 2, 4, 8, 16):
    pieces = {known[at : at + length] for at in range(len(known))}
    unseen[length] = np.mean([new[at : at + length] not in pieces for at in range(len(new))])
    print(f"pieces of {length:2} characters: {unseen[length]:4.0%} of the held-out ones are new")
if textPath is None:
    assert unseen[1] < 0.01 and unseen[16] > 0.7

# %% [markdown]
r"""
With 16 characters, about three words, the table mostly has nothing to say. A network could do better by reading one character at a time and updating a fixed number of values, in the same way at every place in the text. **If one matrix is used at a hundred steps, what is its gradient?**

## One fully connected layer, used at every step

A batch of sequences is an array $X$ of shape $(N, T, D)$. From here on **$T$ is the number of steps and $t$ is one step**, counted from 0. Write $X_t$ for `X[:, t]`, what all $N$ sequences hold at step $t$. It is an $(N, D)$ matrix, so it is an ordinary batch, and $(X_t)_{ni}$ is one of its entries.

Start with no memory at all. Apply one linear layer, also called a **fully connected** layer, to each step:

$$Y_t = X_t W + b, \qquad (Y_t)_{nj} = \sum_i (X_t)_{ni} \, W_{ij} + b_j. \tag{1}$$

$X$ and $Y$ carry the index $t$. $W$ and $b$ do not, and that is all that **sharing weights** means.
"""

# %% [markdown]
r"""
The upstream gradient has the shape of $Y$, so it too has a matrix $G_t$ for each step. Fix one weight $W_{ij}$. In lesson 02 it affected column $j$ of the output, for every sample. Now it does so at every step as well:

$$\begin{aligned}
\frac{\partial L}{\partial W_{ij}} &= \sum_t \sum_n \sum_m (G_t)_{nm} \, \frac{\partial (Y_t)_{nm}}{\partial W_{ij}} && \text{one branch for each entry of } Y \\
&= \sum_t \sum_n (G_t)_{nj} \, (X_t)_{ni} && \text{by (1), the rate is } (X_t)_{ni} \text{ if } m = j, \text{ and otherwise } 0 \\
&= \sum_t \big(X_t^\top G_t\big)_{ij} && \text{the sum over } n \text{ is lesson 02's matrix product.}
\end{aligned}$$

The bias $b_j$ reaches the same outputs at the rate 1. So

$$\boxed{\frac{\partial L}{\partial W} = \sum_t X_t^\top G_t, \qquad \frac{\partial L}{\partial b} = \sum_t \sum_n (G_t)_{n,:}} \tag{2}$$

**Each step contributes the gradient that it would have had alone, and the contributions add.** The input is not shared: $X_t$ affects only $Y_t$, so $\partial L / \partial X_t = G_t W^\top$, with no sum over the steps.

### Two steps with pencil and paper

Take $N = 2$ sequences of $T = 2$ steps, with $D = 3$ inputs and two outputs:

$$X_0 = \begin{pmatrix} 1 & 2 & 0 \\ 0 & 1 & -2 \end{pmatrix} \quad G_0 = \begin{pmatrix} 1 & 0 \\ -1 & 3 \end{pmatrix} \qquad X_1 = \begin{pmatrix} 3 & -1 & 2 \\ 2 & 0 & 1 \end{pmatrix} \quad G_1 = \begin{pmatrix} 2 & -1 \\ 1 & 2 \end{pmatrix}$$

For $W_{0,0}$, step 0 gives $1 \cdot 1 + 0 \cdot (-1) = 1$ and step 1 gives $3 \cdot 2 + 2 \cdot 1 = 8$, so the gradient is 9. In code, we ask one `LinearLayer` for each step's part, and add.
"""

# %%
X = np.array([[[1.0, 2, 0], [3, -1, 2]], [[0, 1, -2], [2, 0, 1]]])  # (N, T, D)
G = np.array([[[1.0, 0], [2, -1]], [[-1, 3], [1, 2]]])


def gradientsByStep(layer):
    parts = []
    for t in range(X.shape[1]):
        layer.forward(X[:, t])  # The layer has one cache, so fill it with this step's input.
        layer.backward(G[:, t])
        parts.append(layer.gradWeights.copy())  # The next backward overwrites it.
    return parts


parts = gradientsByStep(LinearLayer(3, 2))
total = sum(parts)  # Equation (2)
assert (parts[0][0, 0], parts[1][0, 0], total[0, 0]) == (1, 8, 9)

figure, axes = newFigure(height=2.3)
titles = (r"$X_0^\top G_0$", r"$X_1^\top G_1$", r"$\partial L/\partial W$")
first, second, both = (
    Matrix(title, values, GRADIENT, marked=np.s_[0, 0])
    for title, values in zip(titles, [*parts, total], strict=True)
)
drawMatrices(axes, [first, "+", second, "=", both])
showFigure(figure, "The weight gradients of step 0 and step 1 add up, entry by entry.")

# %% [markdown]
r"""
The two comments in the loop matter. A layer remembers only its latest input, and `backward` overwrites its gradient. Had we run all the steps forward and then all of them backward, the layer would have paired the last input with every $G_t$, and kept only one of the results. **Whoever reuses a layer must keep each step's input, and do the adding.**

### A step is one more sample

In (2), the sums over $t$ and over $n$ play the same part. So stack all $NT$ rows of $X$ into one tall matrix, and do the same with $G$. Lesson 02's sum over the rows is then the sum over samples and steps together, and one call does the work of the loop.

This wrapper does the stacking, for any layer that takes a 2-D batch and treats each row on its own. A reshape only moves numbers, so its backward pass moves their gradients back. Later lessons import the wrapper as `nnlib.PositionwiseLayer`.
"""


# %%
class Positionwise(BaseLayer):
    def __init__(self, layer):
        self.layer = layer

    def forward(self, inputData):
        N, T, D = inputData.shape
        self.inputCache = inputData
        self.outputCache = self.layer.forward(inputData.reshape(N * T, D)).reshape(N, T, -1)
        return self.outputCache

    def backward(self, outputGradient):
        N, T, D = self.inputCache.shape
        return self.layer.backward(outputGradient.reshape(N * T, -1)).reshape(N, T, D)

    def getParameters(self):
        return self.layer.getParameters()

    def getGradients(self):
        return self.layer.getGradients()


for wrapper in (Positionwise, nnlib.PositionwiseLayer):  # Ours, and the library's.
    stacked = wrapper(LinearLayer(3, 2, randomSeed=0))
    stacked.forward(X)
    stacked.backward(G)
    assert np.array_equal(stacked.layer.gradWeights, total)
assertGradients(Positionwise(LinearLayer(3, 2, randomSeed=0)), X)

# %% [markdown]
r"""
### If the layer takes a mean

Lesson 04's `FullConnectionLayer` divides its gradient by the number of rows that it is given. Used step by step, it gives $X_t^\top G_t / N$ each time, and the parts still **add**: a mean over the sequences, and a sum over the steps. Given the stacked rows, it divides by $NT$, so its gradient is $T$ times smaller.
"""

# %%
N, T, D = X.shape
averaging = Positionwise(FullConnectionLayer(3, 2))
averaging.forward(X)
averaging.backward(G)
byStep, byStack = sum(gradientsByStep(FullConnectionLayer(3, 2))), averaging.layer.gradWeights

assert np.allclose(byStep, total / N) and np.allclose(byStack, total / (N * T))
print(f"Entry [0, 0]: the sum {total[0, 0]}, step by step {byStep[0, 0]}, stacked {byStack[0, 0]}")

# %% [markdown]
r"""
We keep to the rule that layers sum and the loss averages. `CrossEntropyLoss` takes logits of shape $(N, T, V)$, where $V$ is the vocabulary's size, and divides by $NT$, which gives nats a character.

## A state that passes from step to step

So far no step knows about any other. Give the layer a **state** $S_t$, a row of $H$ numbers for each sequence, where $H$ is called the **hidden width**. Each step computes the new state from its input and the old state:

$$\boxed{A_t = X_t W + S_{t-1} U + b, \qquad S_t = \tanh(A_t), \qquad Y_t = S_t} \tag{3}$$

| | $X_t$ | $W$ | $U$ | $b$ | $A_t$, $S_t$, $Y_t$ |
|---|---|---|---|---|---|
| shape | $(N, D)$ | $(D, H)$ | $(H, H)$ | $(H,)$ | $(N, H)$ |
| in code | `inputData[:, t]` | `inputWeights` | `hiddenWeights` | `bias` | |

The bias is a flat array here, and broadcasts as lesson 02's row did. Before the first step there is nothing to remember, so $S_{-1} = 0$. The tanh keeps the state between $-1$ and $1$, however long the sequence is. This is a **recurrent neural network**, or RNN.

The output $Y_t$ is a copy of the state. It has a letter of its own because the state goes to two places: out of the layer, and on to the next step. Drawing one box for each step is called **unrolling**.
"""

# %% tags=["folded"]
# Draw three steps.
figure, axes = newFigure(height=2.5)
drawUnrolled(axes, 3)
showFigure(
    figure,
    "Three boxes in a row. Each takes an input from below through W and the previous state "
    "from the left through U, and sends its state up as the output and right to the next box.",
)

# %% [markdown]
r"""
## Backpropagation through time

Unrolled, the layer is a network $T$ layers deep, so we go through it from the last step to the first. Give the gradient of $A_t$ a name. The letter $\Delta$ (delta) is the customary one, and here it does not mean a change:

$$\Delta_t = \frac{\partial L}{\partial A_t}, \qquad \text{of shape } (N, H).$$

We first find every $\Delta_t$. The gradients of the parameters then follow from (2).

### The state has two branches

Suppose that we know $\Delta_{t+1}$, and fix one entry $(S_t)_{nj}$. It affects its own copy $(Y_t)_{nj}$, at the rate 1. It also affects the next step, where (3) reads, for one entry,

$$(A_{t+1})_{nk} = \sum_i (X_{t+1})_{ni} \, W_{ik} + \sum_m (S_t)_{nm} \, U_{mk} + b_k.$$

Our entry is in the term $m = j$, for every $k$, so it moves $(A_{t+1})_{nk}$ at the rate $U_{jk}$. It affects all the later steps too, but only by way of $A_{t+1}$, and $\Delta_{t+1}$ has already counted that. The branches add:

$$\begin{aligned}
\frac{\partial L}{\partial (S_t)_{nj}} &= (G_t)_{nj} \cdot 1 + \sum_k (\Delta_{t+1})_{nk} \, U_{jk} && \text{the output, and the } H \text{ entries of the next step} \\
&= (G_t)_{nj} + \big(\Delta_{t+1} U^\top\big)_{nj} && U_{jk} = (U^\top)_{kj} \text{ makes the sum a matrix product.}
\end{aligned}$$

Call the second term the **carry** $R_t$: the gradient that reaches step $t$ from the future. The last step has no future, so $R_{T-1} = 0$.

$$\boxed{\frac{\partial L}{\partial S_t} = G_t + R_t, \qquad R_t = \Delta_{t+1} U^\top} \qquad (N, H) \text{ times } (H, H) \text{ gives } (N, H). \tag{4}$$
"""

# %% [markdown]
r"""
### Through the tanh

$(A_t)_{nj}$ affects one number, $(S_t)_{nj}$. Lesson 03 found the slope of tanh from its output, as $1 - (S_t)_{nj}^2$. One branch means one product, entry by entry, and $S_t^2$ below squares each entry:

$$\boxed{\Delta_t = (G_t + R_t) \odot (1 - S_t^2)} \tag{5}$$

Equations (4) and (5) feed each other. $R_{T-1} = 0$ gives $\Delta_{T-1}$, which gives $R_{T-2}$, which gives $\Delta_{T-2}$, and so on down to step 0. This loop is **backpropagation through time**.

### The parameters

Fix $U_{jk}$. It appears directly in $(A_t)_{nk}$, for every $t$ and $n$, multiplied by $(S_{t-1})_{nj}$. You may object that $S_{t-1}$ depends on $U$ too, so that the product rule should add a term.

To see that nothing is missing, pretend that each step has a private copy $U^{(t)}$ of the matrix. The state $S_{t-1}$ was computed before $U^{(t)}$ was used, so it does not depend on that copy, and

$$\frac{\partial L}{\partial U^{(t)}_{jk}} = \sum_n (\Delta_t)_{nk} \, \frac{\partial (A_t)_{nk}}{\partial U^{(t)}_{jk}} = \sum_n (\Delta_t)_{nk} \, (S_{t-1})_{nj} = \big(S_{t-1}^\top \Delta_t\big)_{jk}.$$

Nudging the real $U$ nudges all the copies by the same amount, and what is copied on the way forward is summed on the way back. The effect of $U$ on $S_{t-1}$ is in that sum: it belongs to the earlier copies, whose $\Delta$ received it through the carry.

The same argument holds for $W$, with $X_t$ as the input, and for $b$. It is equation (2), with $\Delta_t$ as the upstream gradient:

$$\boxed{\frac{\partial L}{\partial W} = \sum_t X_t^\top \Delta_t, \qquad \frac{\partial L}{\partial U} = \sum_t S_{t-1}^\top \Delta_t, \qquad \frac{\partial L}{\partial b} = \sum_t \sum_n (\Delta_t)_{n,:}} \tag{6}$$

The shapes are $(D, H)$, $(H, H)$ and $(H,)$. Last, $(X_t)_{ni}$ appears in $(A_t)_{nk}$ for every $k$, at the rate $W_{ik}$, and at no other step. Its gradient is $\sum_k (\Delta_t)_{nk} W_{ik}$:

$$\boxed{\frac{\partial L}{\partial X_t} = \Delta_t W^\top} \qquad (N, H) \text{ times } (H, D) \text{ gives } (N, D). \tag{7}$$
"""

# %% [markdown]
r"""
### Three steps with pencil and paper

Let $N = D = H = 1$, so that every matrix is one number. Take $W = 1$, $U = 0.5$ and $b = 0$, the inputs $(0.7, 0.8, -0.4)$, and $G = (1, 1, 2)$. The states are rounded to one decimal. Forward, by (3):

| $t$ | $A_t = X_t W + S_{t-1} U$ | $S_t$ | slope $1 - S_t^2$ |
|---|---|---|---|
| 0 | $0.7 + 0 \cdot 0.5 = 0.7$ | $0.6$ | $0.64$ |
| 1 | $0.8 + 0.6 \cdot 0.5 = 1.1$ | $0.8$ | $0.36$ |
| 2 | $-0.4 + 0.8 \cdot 0.5 = 0$ | $0$ | $1$ |

Backward, from the last step:

| $t$ | $R_t$, by (4) | $\Delta_t$, by (5) | $X_t \Delta_t$ | $S_{t-1} \Delta_t$ |
|---|---|---|---|---|
| 2 | $0$ | $(2 + 0) \cdot 1 = 2$ | $-0.80$ | $1.60$ |
| 1 | $2 \cdot 0.5 = 1$ | $(1 + 1) \cdot 0.36 = 0.72$ | $0.58$ | $0.43$ |
| 0 | $0.72 \cdot 0.5 = 0.36$ | $(1 + 0.36) \cdot 0.64 = 0.87$ | $0.61$ | $0$ |
| sum, by (6) | | $\partial L / \partial b = 3.59$ | $\partial L / \partial W = 0.39$ | $\partial L / \partial U = 2.03$ |

## The layer as a class

`backward` needs every state, so `forward` keeps them all. `states[t]` is $S_t$, and one more entry at the end stays zero. Python reads the index $-1$ as that last entry, so `states[t - 1]` is right at step 0 too. Time is the first axis of `states`, and `swapaxes(0, 1)` exchanges the first two axes, so that the output has its samples first.
"""


# %%
class RNN(BaseLayer):
    def __init__(self, inputDim, hiddenDim, randomSeed=None):
        generator = np.random.default_rng(randomSeed)
        inputLimit, hiddenLimit = (6 / (inputDim + hiddenDim)) ** 0.5, (3 / hiddenDim) ** 0.5
        self.inputWeights = generator.uniform(-inputLimit, inputLimit, (inputDim, hiddenDim))
        self.hiddenWeights = generator.uniform(-hiddenLimit, hiddenLimit, (hiddenDim, hiddenDim))
        self.bias = np.zeros(hiddenDim)
        self.gradInputWeights = np.zeros_like(self.inputWeights)
        self.gradHiddenWeights = np.zeros_like(self.hiddenWeights)
        self.gradBias = np.zeros_like(self.bias)

    def forward(self, inputData):
        X, (W, U, b) = inputData, self.getParameters()
        N, T, D = X.shape
        states = np.zeros((T + 1, N, len(b)))
        for t in range(T):
            states[t] = np.tanh(X[:, t] @ W + states[t - 1] @ U + b)  # Equation (3)
        self.inputCache, self.stateCache = X, states
        self.outputCache = states[:T].swapaxes(0, 1)  # From (T, N, H) to (N, T, H).
        return self.outputCache

    def backward(self, outputGradient):
        X, states, G = self.inputCache, self.stateCache, outputGradient
        self.zeroGrad()  # The sums over t start from zero.
        gradInput, carry = np.zeros(X.shape), 0
        for t in reversed(range(X.shape[1])):
            delta = (G[:, t] + carry) * (1 - states[t] ** 2)  # Equation (5)
            self.gradInputWeights += X[:, t].T @ delta  # Equation (6)
            self.gradHiddenWeights += states[t - 1].T @ delta  # Equation (6)
            self.gradBias += delta.sum(axis=0)  # Equation (6)
            gradInput[:, t] = delta @ self.inputWeights.T  # Equation (7)
            carry = self.carryBack(delta)
        return gradInput

    def carryBack(self, delta):
        return delta @ self.hiddenWeights.T  # Equation (4), for the step before this one.

    def getParameters(self):
        return [self.inputWeights, self.hiddenWeights, self.bias]

    def getGradients(self):
        return [self.gradInputWeights, self.gradHiddenWeights, self.gradBias]


# %% [markdown]
r"""
Both matrices start with lesson 09's Xavier rule. `zeroGrad` comes with `BaseLayer`, and fills each of `getGradients()` with zeros. The class gives the pencil example's numbers, apart from our rounding.
"""

# %%
tiny = RNN(1, 1)
tiny.inputWeights[...], tiny.hiddenWeights[...] = 1, 0.5
inputs, upstream = np.array([0.7, 0.8, -0.4]), np.array([1.0, 1, 2])
tinyStates = tiny.forward(inputs.reshape(1, 3, 1)).ravel()
deltas = tiny.backward(upstream.reshape(1, 3, 1)).ravel()  # With W = 1, (7) returns the deltas.
sums = np.array([gradient.item() for gradient in tiny.getGradients()])

assert np.allclose(deltas, [0.87, 0.72, 2], atol=0.01)
assert np.allclose(sums, [0.39, 2.03, 3.59], atol=0.02)
print(f"states {tinyStates.round(2)}, deltas {deltas.round(2)}, dW, dU, db {sums.round(2)}")

# %% [markdown]
r"""
The widget walks through that backward pass, and lets you change $U$.

**Predict first.** With $U = 0$, what reaches step 0 from the later steps? Is $\partial L / \partial U$ then zero too?
"""


# %%
def drawPass(figure, doneCount, U):
    tiny.hiddenWeights[...] = U
    S = tiny.forward(inputs.reshape(1, 3, 1)).ravel()
    deltas, t = tiny.backward(upstream.reshape(1, 3, 1)).ravel(), 3 - doneCount
    axes = figure.subplots()
    drawBackward(axes, inputs, S, upstream, deltas, deltas * U, t)
    terms = (np.array([0, *S[:-1]]) * deltas)[t:][::-1]  # Equation (6), from the last step.
    spelled = "  +  ".join(f"{term:.2f}" for term in terms) or "0"
    axes.set_title(f"∂L/∂U so far:   {spelled}  ≈  {terms.sum():.2f}", y=1)


explore(
    drawPass,
    "Three steps in a row. G comes down into each, and the carry R passes from right to left.",
    height=2.8,
    U=slider("U", [0.0, 0.25, 0.5, 0.75, 1.0], start=0.5),
    doneCount=slider("steps done", range(4), start=3, hasButtons=True),
)

# %% [markdown]
r"""
With $U = 0$ every carry is 0, and each step hears only its own $G_t$. Yet $\partial L / \partial U$ is not zero, because (6) multiplies by the earlier *state* and not by $U$. So a layer with no memory can still find out that one would help.

## Checking it

Use several steps, and different sizes for $N$, $T$, $D$ and $H$, so that no mixed-up axis can hide. `nnlib.RNNLayer` gives the same numbers. It is faster, because it collects the $\Delta_t$ first and does (6) and (7) on stacked rows, as `Positionwise` does.
"""

# %%
generator = np.random.default_rng(0)
batch, batchGradient = generator.normal(size=(2, 5, 3)), generator.normal(size=(2, 5, 4))
ours, theirs = RNN(3, 4, randomSeed=0), nnlib.RNNLayer(3, 4, randomSeed=0)

assert np.allclose(ours.forward(batch), theirs.forward(batch))
assert np.allclose(ours.backward(batchGradient), theirs.backward(batchGradient))
assert all(map(np.allclose, ours.getGradients(), theirs.getGradients()))
assertGradients(ours, batch)

# %% [markdown]
r"""
### Forgetting the carry

The classic mistake is to take $G_t$ for the whole gradient of the state. Every shape still fits, and a test with one step passes, since one step has no future.
"""


# %%
class ForgetfulRNN(RNN):
    def carryBack(self, delta):
        return 0  # Should be equation (4).


assert checkGradients(ForgetfulRNN(3, 4, randomSeed=0), batch[:, :1]).passed
report = checkGradients(ForgetfulRNN(3, 4, randomSeed=0), batch)
assert {finding.cause for finding in report.findings} == {"missing-path"}
report

# %% [markdown]
r"""
All four gradients fail, because all four are made from $\Delta_t$. Axis 1 is time.

## How far back does a gradient reach?

Suppose that the loss looks at the last step only, so that $G_t$ is zero at all the earlier ones. For those steps, put (4) into (5):

$$\boxed{\Delta_t = \big(\Delta_{t+1} U^\top\big) \odot (1 - S_t^2)} \tag{8}$$

Each step back multiplies by **the same matrix**, and by slopes between 0 and 1. Leave the slopes aside for now. With $H = 1$, going back $d$ steps multiplies by $U^d$. Over 50 steps, $U = 0.8$ gives about $10^{-5}$, and $U = 1.2$ gives about $10^4$. The gradient **vanishes** or **explodes**.

A matrix does the same along certain directions. A row $v$ is an **eigenvector** of $U^\top$ if multiplying only scales it: $v U^\top = \lambda v$, where the number $\lambda$ is its **eigenvalue**. After $d$ steps it has become $\lambda^d v$. For example,

$$U^\top = \begin{pmatrix} 0.7 & 0.2 \\ 0.2 & 0.7 \end{pmatrix}: \qquad (1, 1) \, U^\top = 0.9 \, (1, 1), \qquad (1, -1) \, U^\top = 0.5 \, (1, -1).$$

The gradient $(2, 0)$ is the sum of these two rows, so it becomes $0.9^d (1, 1) + 0.5^d (1, -1)$. Soon only the first part matters.
"""

# %% [markdown]
r"""
That is the general picture, which we take from linear algebra without proof. In the long run a typical row changes in size by a factor $\rho$ at each step, where the **spectral radius** $\rho$ is the largest $|\lambda|$. (An eigenvalue can be a complex number. Then the row turns as well, and $|\lambda|$ still sets its growth.)

`measureReach` finds the eigenvalues of a random $U$ with `np.linalg.eigvals`, and scales $U$ to a chosen radius. It then sends a gradient back from the last step, and reports the norm of each $\Delta_t$ against that of the last. With inputs of size 0 the states stay 0, and every slope is 1.

**Predict first.** The vertical axis counts powers of ten. What shape does $\rho^d$ have on it? With $\rho = 1$, what will larger inputs do?
"""


# %%
def measureReach(radius, inputSize, H=32, T=61, randomSeed=0):
    layer, generator = RNN(H, H, randomSeed), np.random.default_rng(randomSeed)
    layer.inputWeights[...] = np.eye(H)  # So that backward returns the deltas, by (7).
    layer.hiddenWeights *= radius / np.abs(np.linalg.eigvals(layer.hiddenWeights)).max()
    G = np.zeros_like(layer.forward(inputSize * generator.normal(size=(8, T, H))))
    G[:, -1] = generator.normal(size=(8, H))
    sizes = np.linalg.norm(layer.backward(G), axis=(0, 2))[::-1]  # By distance from the end.
    return sizes / sizes[0]


def drawDistance(figure, radius, inputSize):
    curves = {"radius to the power of the distance": radius ** np.arange(61)}
    curves["measured"] = measureReach(radius, inputSize)
    drawReach(figure.subplots(), curves, limits=(1e-15, 1e13))


explore(
    drawDistance,
    "The size of the gradient against distance, in powers of ten: nearly a straight line.",
    radius=slider("spectral radius", [0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.5, 2.0, 4.0], start=1.0),
    inputSize=slider("size of the inputs", [0.0, 0.1, 0.25, 0.5, 1.0], start=0.5),
)

# %%
for radius, inputSize in ((0.8, 0), (1.0, 0), (1.2, 0), (1.0, 1), (4.0, 1)):
    sizes = measureReach(radius, inputSize)
    factor = (sizes[60] / sizes[30]) ** (1 / 30)
    print(f"radius {radius}, inputs {inputSize}: × {factor:.2f} a step, {sizes[60]:.0e} after 60")
    if inputSize == 0:
        assert abs(factor - radius) < 0.04
assert measureReach(1.0, 1)[60] < 1e-6 and measureReach(4.0, 1)[60] > 10

# %% [markdown]
r"""
A power is a straight line on this scale, and with no input the measured curve runs parallel to it. Inputs push the states away from 0, where the slopes are below 1, so even $\rho = 1$ loses the gradient. A larger radius makes up for that until it overshoots. The balance depends on the inputs, so no one radius is safe.

The two failures are not alike. An exploding gradient can be cut down by lesson 08's clipping, which we use from here on. A vanished one cannot be scaled up again: in the sums (6), the terms of the distant steps are drowned by those of the near ones.

## Remembering the first symbol

Here is a task that needs nothing but memory. A sequence holds $T$ random symbols, of four kinds, and after the last one the network must name the first. Each symbol goes in as a one-hot row.

Only the final state goes on to the classifier. `LastStep` picks it out. That copies one step, so its backward pass puts $G$ at that step and zeros at the others.
"""


# %%
class LastStep(BaseLayer):
    def forward(self, inputData):
        self.inputCache, self.outputCache = inputData, inputData[:, -1]
        return self.outputCache

    def backward(self, outputGradient):
        gradInput = np.zeros_like(self.inputCache)
        gradInput[:, -1] = outputGradient
        return gradInput


def learnToRecall(kind, T, randomSeed):
    """Train on 150 batches of new sequences, and return the accuracy on 500 more."""
    head = LinearLayer(16, 4, randomSeed=randomSeed)
    model = SequentialModel([kind(4, 16, randomSeed), LastStep(), head])
    loss, optimizer = CrossEntropyLoss(), AdamOptimizer(0.01)
    symbols, labels = makeCopyTask(150 * 32 + 500, T, randomSeed=randomSeed)
    for rows in np.arange(150 * 32).reshape(150, 32):
        loss.forward(model.forward(np.eye(4)[symbols[rows]]), labels[rows])
        model.backward(loss.backward())
        clipGradients(model, 1.0)
        optimizer.step(model)
    return np.mean(model.forward(np.eye(4)[symbols[-500:]]).argmax(axis=1) == labels[-500:])


# %% [markdown]
r"""
We train our layer and the forgetful one at four lengths, from three seeds each. The two have the same `forward`, so whatever one can represent, the other can too. Only their gradients differ.
"""

# %%
lengths, seeds = (2, 5, 10, 80), range(3)
right, forgetful = (
    np.array([[learnToRecall(kind, T, seed) for seed in seeds] for T in lengths])
    for kind in (RNN, ForgetfulRNN)
)

figure, axes = newFigure(height=3.0, width=6.5)
drawRecall(axes, lengths, {"with the carry": right, "without it": forgetful}, chance=0.25)
showFigure(figure, "With the carry, the median is 100% up to length 10, and 25% at length 80.")

print(f"medians with the carry {np.median(right, axis=1)}, without {np.median(forgetful, axis=1)}")
assert np.all(np.median(right[:3], axis=1) > 0.95) and np.median(right[3]) < 0.6
assert np.median(forgetful[0]) > 0.95 and np.median(forgetful[2]) < 0.6

# %% [markdown]
r"""
Each mark is one run, and the lines join the medians. Without the carry, the network succeeds only while a trace of the first symbol happens to survive in the state. Nothing tells step 0 what to store. With the carry, a typical run learns to hold the symbol for 10 steps.

At 80 steps, with this much training, the correct gradient fails as well. By (8), too little of it reaches step 0, and lesson 16 changes that equation.

## Back to the text

Text rewards even a short memory. The model is an embedding, a recurrent layer, and one linear layer that turns each step's state into $V$ logits. A batch is 32 **windows** of 32 consecutive tokens, each starting from a zero state, and the label at each step is the next token. `places` holds their positions in the text: a column of random starts plus the row $0, 1, \dots, 31$, which broadcast to $(N, T)$.

We use the library's layers, in float32 for speed. `cutWindows` cuts the held-out text into windows and their labels, and `Trainer.evaluate` gives the mean loss on them.
"""

# %%
tokens, V = corpus.trainTokens, len(corpus.characters)
head = nnlib.PositionwiseLayer(LinearLayer(64, V, randomSeed=0))
layers = [EmbeddingLayer(V, 24, randomSeed=0), nnlib.RNNLayer(24, 64, randomSeed=0), head]
model = SequentialModel(layers).astype(np.float32)

loss, optimizer, generator = CrossEntropyLoss(), AdamOptimizer(), np.random.default_rng(0)
for step in range(500):
    places = generator.integers(len(tokens) - 32, size=(32, 1)) + np.arange(32)  # (N, T)
    loss.forward(model.forward(tokens[places]), tokens[places + 1])
    model.backward(loss.backward())
    clipGradients(model, 1.0)
    optimizer.learningRate = 0.015 * (1 - step / 500)
    optimizer.step(model)

heldOutLoss = Trainer(model, loss, optimizer).evaluate(*cutWindows(corpus.heldOutTokens, 64))
print(f"held-out nats a character: bigram {findBigramLoss(corpus):.2f}, RNN {heldOutLoss:.2f}")
if textPath is None:
    assert heldOutLoss < findBigramLoss(corpus) - 0.4

# %% [markdown]
r"""
A state of 64 numbers takes the loss well under that of the counted bigram, on text that it has not seen. It was trained on windows of 32 steps and scored on windows of 64: with shared weights, one layer fits any length.

## Your turn

### Exercise 1: by hand

A layer with $N = D = H = 1$ has $U = 2$. It read the inputs $(1, -1, 1)$, and its three states were $(0.5, 0, 0.5)$. The loss uses only the last step, with $G = (0, 0, 4)$.

Find the three $\Delta_t$, as a list from step 0 to step 2. Then find $\partial L / \partial W$ and $\partial L / \partial U$, each as one number.
"""

# %% tags=["exercise"]
myDeltas = None
myGradW = None
myGradU = None

# %% tags=["check"]
# Run this cell to check exercise 1.
noCarry = ([0, 0, 3], "G is zero at the first two steps, but the carry is not.")
sameStep = (6, "U multiplies the state of the step before, so pair each delta with that one.")
checkAll(
    myDeltas=checkAnswer(myDeltas, [9, 6, 3], [noCarry, ([3, 6, 9], "Start with step 0.")]),
    myGradW=checkAnswer(myGradW, 6, [(2, "That is the mean over the steps. They add.")]),
    myGradU=checkAnswer(myGradU, 3, [sameStep]),
)

# %% [markdown] tags=["hint"]
r"""
The slopes are $0.75$, $1$ and $0.75$. Start at step 2, where the carry is 0. For $\partial L / \partial U$, each $\Delta_t$ meets $S_{t-1}$, and $S_{-1} = 0$.
"""

# %% [markdown] tags=["solution"]
r"""
$\Delta_2 = 4 \cdot 0.75 = 3$, then $\Delta_1 = 3 \cdot 2 \cdot 1 = 6$, then $\Delta_0 = 6 \cdot 2 \cdot 0.75 = 9$: this gradient grows on its way back. By (6), $\partial L / \partial W = 1 \cdot 9 - 1 \cdot 6 + 1 \cdot 3 = 6$, and $\partial L / \partial U = 0 \cdot 9 + 0.5 \cdot 6 + 0 \cdot 3 = 3$.
"""

# %% tags=["solution"]
myDeltas = [9, 6, 3]
myGradW = 6
myGradU = 3

# %% tags=["wrong"]
myDeltas = [0, 0, 3]
myGradU = 6

# %% [markdown]
r"""
### Exercise 2: a fading sum

This layer has no matrix and no tanh. Each feature keeps a share $a_i$ of its old state, and adds the input:

$$S_t = a \odot S_{t-1} + X_t, \qquad Y_t = S_t.$$

The parameter $a$, called `keep`, has shape $(D,)$. `forward` is written, with the states stored as in `RNN`. Write `backward`.
"""


# %% tags=["exercise"]
class FadingSum(BaseLayer):
    def __init__(self, keep):
        self.keep = np.array(keep, dtype=float)
        self.gradKeep = np.zeros_like(self.keep)

    def forward(self, inputData):
        N, T, D = inputData.shape
        states = np.zeros((T + 1, N, D))
        for t in range(T):
            states[t] = self.keep * states[t - 1] + inputData[:, t]
        self.inputCache, self.stateCache = inputData, states
        self.outputCache = states[:T].swapaxes(0, 1)
        return self.outputCache

    def backward(self, outputGradient):
        raise NotImplementedError  # Replace this line.

    def getParameters(self):
        return [self.keep]

    def getGradients(self):
        return [self.gradKeep]


# %% tags=["check"]
# Run this cell to check exercise 2.
keep = np.array([0.9, 0.5, -0.7])
faded = [sum(keep ** (t - u) * batch[:, u] for u in range(t + 1)) for t in range(5)]
checkLayer(FadingSum(keep), batch, expectedOutput=np.stack(faded, axis=1))

# %% [markdown] tags=["hint"]
r"""
The state has the same two branches as in (4), but it reaches the next step through $a$, entry by entry. $a$ is shared by all steps and all samples, so its gradient has two sums.
"""

# %% [markdown] tags=["solution"]
r"""
$(S_t)_{ni}$ moves $(S_{t+1})_{ni}$ at the rate $a_i$. The input moves the state at the rate 1, and $a_i$ moves it at the rate $(S_{t-1})_{ni}$:

$$\frac{\partial L}{\partial S_t} = G_t + a \odot \frac{\partial L}{\partial S_{t+1}}, \qquad \frac{\partial L}{\partial X_t} = \frac{\partial L}{\partial S_t}, \qquad \frac{\partial L}{\partial a_i} = \sum_t \sum_n \frac{\partial L}{\partial (S_t)_{ni}} \, (S_{t-1})_{ni}.$$

With $a$ close to 1, this carry hardly fades. Lesson 16 builds on that.
"""


# %% tags=["solution"]
class FadingSum(FadingSum):
    def backward(self, outputGradient):
        self.zeroGrad()
        gradInput, carry = np.zeros(outputGradient.shape), 0
        for t in reversed(range(outputGradient.shape[1])):
            gradState = outputGradient[:, t] + carry
            self.gradKeep += (gradState * self.stateCache[t - 1]).sum(axis=0)
            gradInput[:, t], carry = gradState, self.keep * gradState
        return gradInput


# %% tags=["wrong"]
class FadingSum(FadingSum):
    def backward(self, outputGradient):
        gradInput, carry = np.zeros(outputGradient.shape), 0
        for t in reversed(range(outputGradient.shape[1])):
            gradState = outputGradient[:, t] + carry
            self.gradKeep[...] = (gradState * self.stateCache[t - 1]).sum(axis=0)
            gradInput[:, t], carry = gradState, self.keep * gradState
        return gradInput


# %% [markdown]
r"""
### Exercise 3: a state that is only adjusted

Give the recurrence lesson 09's residual path, and let it learn its first state:

$$F_t = \tanh(X_t + S_{t-1} U), \qquad S_t = S_{t-1} + F_t, \qquad Y_t = S_t.$$

Here $D = H$. Every sequence starts from the same row $S_{-1}$, a parameter of shape $(H,)$ called `start`. Write both methods.
"""


# %% tags=["exercise"]
class Adjusting(BaseLayer):
    def __init__(self, weights, start):
        self.weights, self.start = np.array(weights, dtype=float), np.array(start, dtype=float)
        self.gradWeights, self.gradStart = np.zeros_like(self.weights), np.zeros_like(self.start)

    def forward(self, inputData):
        raise NotImplementedError  # Replace this line.

    def backward(self, outputGradient):
        raise NotImplementedError  # Replace this line.

    def getParameters(self):
        return [self.weights, self.start]

    def getGradients(self):
        return [self.gradWeights, self.gradStart]


# %% tags=["check"]
# Run this cell to check exercise 3.
square, start = np.array([[0.2, -0.5, 0.1], [0.4, 0.1, -0.3], [0, 0.6, -0.2]]), [0.5, -0.2, 0.1]
adjusted = [np.array(start)]
for t in range(5):
    adjusted.append(adjusted[-1] + np.tanh(batch[:, t] + adjusted[-1] @ square))
checkLayer(Adjusting(square, start), batch, expectedOutput=np.stack(adjusted[1:], axis=1))

# %% [markdown] tags=["hint"]
r"""
Put `start` into `states[-1]`. The slope of the tanh comes from $F_t = S_t - S_{t-1}$, not from $S_t$. The state now has three branches: the output, the next tanh, and the next state directly. When the loop ends, a carry is left over. Whose gradient is it?
"""

# %% [markdown] tags=["solution"]
r"""
Let $\Delta_t$ be the gradient of the tanh's argument. The direct path adds a term to the carry:

$$\frac{\partial L}{\partial S_t} = G_t + R_t, \qquad \Delta_t = \frac{\partial L}{\partial S_t} \odot (1 - F_t^2), \qquad R_{t-1} = \frac{\partial L}{\partial S_t} + \Delta_t U^\top.$$

$U$ gets $\sum_t S_{t-1}^\top \Delta_t$ as before, and $X_t$ gets $\Delta_t$. The last carry, $R_{-1}$, is the gradient of $S_{-1}$. That row was copied to every sequence, so `start` gets the sum of the carry's rows.
"""


# %% tags=["solution"]
class Adjusting(Adjusting):
    def forward(self, inputData):
        N, T, H = inputData.shape
        states = np.zeros((T + 1, N, H))
        states[-1] = self.start
        for t in range(T):
            states[t] = states[t - 1] + np.tanh(inputData[:, t] + states[t - 1] @ self.weights)
        self.inputCache, self.stateCache = inputData, states
        self.outputCache = states[:T].swapaxes(0, 1)
        return self.outputCache

    def backward(self, outputGradient):
        self.zeroGrad()
        states, gradInput, carry = self.stateCache, np.zeros(outputGradient.shape), 0
        for t in reversed(range(outputGradient.shape[1])):
            gradState = outputGradient[:, t] + carry
            delta = gradState * (1 - (states[t] - states[t - 1]) ** 2)
            self.gradWeights += states[t - 1].T @ delta
            gradInput[:, t], carry = delta, gradState + delta @ self.weights.T
        self.gradStart[...] = carry.sum(axis=0)
        return gradInput


# %% tags=["wrong"]
class Adjusting(Adjusting):
    def forward(self, inputData):
        states = [self.start]
        for t in range(inputData.shape[1]):
            states.append(np.tanh(inputData[:, t] + states[-1] @ self.weights))
        return np.stack(states[1:], axis=1)


# %% [markdown]
r"""
## Recap

| | Formula | Shape |
|---|---|---|
| forward, from $t = 0$ up | $S_t = \tanh(X_t W + S_{t-1} U + b)$ | $(N, H)$ |
| backward, from $t = T - 1$ down | $\Delta_t = (G_t + \Delta_{t+1} U^\top) \odot (1 - S_t^2)$ | $(N, H)$ |
| $\partial L / \partial W$ | $\sum_t X_t^\top \Delta_t$ | $(D, H)$ |
| $\partial L / \partial U$ | $\sum_t S_{t-1}^\top \Delta_t$ | $(H, H)$ |
| $\partial L / \partial b$ | $\sum_t \sum_n (\Delta_t)_{n,:}$ | $(H,)$ |
| $\partial L / \partial X_t$ | $\Delta_t W^\top$ | $(N, D)$ |

Branches add twice over. A weight is used at every step, so its gradient is a sum over the steps. A state feeds the output and the next step, so its gradient is $G_t$ plus a carry. That carry meets $U^\top$ and a slope at every step, which is why it vanishes or explodes.

PyTorch calls this layer `torch.nn.RNN`, with `batch_first=True` for our order of axes. It and most books write $h_t$ for our $S_t$. `torch.nn.Linear` accepts extra axes by itself, so it needs no `Positionwise`.
"""
