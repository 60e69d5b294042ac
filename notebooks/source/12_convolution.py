# %% [markdown]
r"""
# 12 · Convolution

A linear layer does not know that its inputs are the pixels of a picture. A convolution does: it looks at one small patch at a time, and uses the same few weights on every patch.

By the end you will be able to write a convolution as loops, read its gradients off those loops, and turn both passes into matrix products. You need the [linear layer](02_linear_layer.ipynb), the [training loop](06_backpropagation.ipynb) and [momentum](08_optimizers.ipynb).
"""

# %% tags=["folded"]
# Run this cell first: it imports what the lesson uses.
import sys
import timeit

import numpy as np

import nnlib
from nnlib import (
    BaseLayer,
    LinearLayer,
    MSELoss,
    SGDOptimizer,
    Trainer,
    assertGradients,
    checkGradients,
)
from nnlib.course import (
    GRADIENT,
    PARAMETER,
    VALUE,
    Matrix,
    checkAll,
    checkAnswer,
    checkLayer,
    checkWork,
    choice,
    drawMatrices,
    explore,
    loadMnist,
    newFigure,
    showFigure,
    slider,
    useStyle,
)
from nnlib.course.figures.convolution import drawCoverage, drawFiltering, drawImageTable
from nnlib.course.figures.linear import spellSum
from nnlib.course.style import blankFigure
from nnlib.initializers import xavierUniform

useStyle()

# %% [markdown]
r"""
## A million weights that cannot find an edge

Here is an easy job on pictures. For each pixel away from the border, take its right neighbour minus its left neighbour. The result is positive where a stroke begins and negative where it ends, so it marks the stroke's **edges**.

That rule is linear, so a linear layer could do it exactly. We train one on 500 digits, each on the left of a canvas of $28 \times 40$ pixels, which has $26 \times 38 = 988$ pixels away from its border. Then we show it 200 new digits, first on the left and then moved to the right.
"""


# %%
def findEdges(pictures):
    return pictures[:, 1:-1, 2:] - pictures[:, 1:-1, :-2]  # Right neighbour minus left


def measureError(outputs, pictures):
    """The squared error, as a share of the error of answering 0 everywhere."""
    return np.sum((outputs - findEdges(pictures)) ** 2) / np.sum(findEdges(pictures) ** 2)


canvases = np.pad(loadMnist()[0][:700] / 255, ((0, 0), (0, 0), (0, 12)))  # 12 blank columns
examples, onTheLeft = canvases[:500], canvases[500:]
moved = np.roll(onTheLeft, 12, axis=2)  # Every column moves 12 places to the right.

# %%
linear = LinearLayer(28 * 40, 26 * 38).astype(np.float32)  # float32 halves the work.
linear.weights[...] = 0  # Start blank, so that all we see in the output was learned.
optimizer = SGDOptimizer(20, momentum=0.9)  # A large rate, as the loss averages over 988 outputs.
trainer = Trainer(linear, MSELoss(), optimizer, batchSize=50, randomSeed=0, showProgress=False)
trainer.fit(examples.reshape(500, -1), findEdges(examples).reshape(500, -1), epochCount=20)

linearLeft = linear.forward(onTheLeft.reshape(200, -1)).reshape(200, 26, 38)
linearMoved = linear.forward(moved.reshape(200, -1)).reshape(200, 26, 38)
leftError, movedError = measureError(linearLeft, onTheLeft), measureError(linearMoved, moved)
print(f"{linear.weights.size:,} weights. Error: {leftError:.0%} left, {movedError:.0%} moved")
assert leftError < 0.1 and movedError > 0.7

# %% tags=["folded"]
# Draw one of the new digits in both places.
figure = blankFigure(height=3.9)
pictureRows = [
    [onTheLeft[0], findEdges(onTheLeft)[0], linearLeft[0]],
    [moved[0], findEdges(moved)[0], linearMoved[0]],
]
drawImageTable(figure, pictureRows, ["on the left", "moved"], ["Input", "Edges", "Linear layer"])
showFigure(
    figure,
    "The linear layer finds the edges of a digit on the left of the canvas. When the digit moves "
    "to the right, most of its edges are missed.",
)

# %% [markdown]
r"""
An error of 100% is no better than a blank answer. In the pictures blue is positive, black is negative and white is zero.

The layer finds edges only where it has seen ink before. Each pixel has weights of its own, and a weight whose input was always 0 never got a gradient. The layer has to learn one and the same rule afresh at each of 988 places.

**Can a layer learn a rule once, and apply it everywhere?** We build one in a single dimension first.

## One dimension: a sliding window

Take one row $X$ of $D$ numbers, and a short row $W$ of $k$ weights, called the **kernel** or **filter**. In this lesson $k$ is the kernel's size, not a class. Lay the kernel over $k$ neighbouring inputs, a **window**. Multiply the pairs, add them up, and add a bias $b$. Then slide one place to the right and do it again, with the same weights.

Call the place where the window starts $c$, and the offset within the window $v$. Weight $W_v$ then lies over input $X_{c+v}$:

$$\boxed{Y_c = \sum_{v=0}^{k-1} W_v \, X_{c+v} + b} \tag{1}$$

The last window ends at the last input, so it starts at $c = D - k$. Counting from 0, that makes $M = D - k + 1$ outputs. This is a **convolution**. In mathematics that name means the same sum with the kernel reversed; as our kernel is learned, the order does not matter to us.
"""

# %%
x, w, b = np.array([2.0, 1, 3, 0, 4, 1]), np.array([1.0, 2, -1]), 1.0

y = np.full(4, b)
for c in range(4):
    for v in range(3):
        y[c] += w[v] * x[c + v]  # Equation (1)

figure, axes = newFigure(height=1.6)
matrices = [
    Matrix("$X$", x, VALUE, marked=np.s_[0, 1:4]),
    Matrix("$W$", w, PARAMETER, marked=np.s_[0, :]),
    "→",
    Matrix("$Y$", y, VALUE, marked=np.s_[0, 1]),
]
drawMatrices(axes, matrices, caption="$Y_1$  =  1 · 1  +  2 · 3  +  (−1) · 0  +  $b$  =  8")
showFigure(
    figure, "The window of X from entry 1 to entry 3 meets the kernel and gives entry 1 of Y."
)
assert np.array_equal(y, [2, 8, 0, 8])

# %% [markdown]
r"""
The same four outputs would come from a linear layer with this matrix, each of whose columns is the kernel, moved down by one:

$$\begin{pmatrix} Y_0 & Y_1 & Y_2 & Y_3 \end{pmatrix} = \begin{pmatrix} X_0 & X_1 & \cdots & X_5 \end{pmatrix} \begin{pmatrix} W_0 & 0 & 0 & 0 \\ W_1 & W_0 & 0 & 0 \\ W_2 & W_1 & W_0 & 0 \\ 0 & W_2 & W_1 & W_0 \\ 0 & 0 & W_2 & W_1 \\ 0 & 0 & 0 & W_2 \end{pmatrix} + b.$$

So a convolution is a linear layer with two restrictions. The zeros make it **local**: an output reads only its neighbourhood. The repeats are **weight sharing**: every output uses the same rule. Of 24 free weights, 3 are left.

### The three gradients

We are handed $G_c = \partial L / \partial Y_c$, and ask the two questions of lesson 02. Which outputs does this entry affect, and how fast?

The weight $W_v$ is in every output. In $Y_c$ it is in one term, $W_v X_{c+v}$, so the rate is $X_{c+v}$. The bias is in every output too, at the rate 1. Multiply each rate by $G_c$ and add the branches:

$$\boxed{\frac{\partial L}{\partial W_v} = \sum_c G_c \, X_{c+v}} \qquad \boxed{\frac{\partial L}{\partial b} = \sum_c G_c} \tag{2}$$

In lesson 02 a weight was shared by the samples, and its gradient was a sum over samples. Here it is shared by the positions, and the sum is over positions.
"""

# %% [markdown]
r"""
Now fix one input, $X_q$. It affects only the outputs whose windows cover it. Equation (1) uses it when $c + v = q$, that is, at offset $v$ of the window that starts at $c = q - v$. There it is multiplied by $W_v$, so that is the rate. There is one branch for each offset:

$$\boxed{\frac{\partial L}{\partial X_q} = \sum_v G_{q-v} \, W_v} \qquad \text{over those } v \text{ with } 0 \le q - v < M. \tag{3}$$

The condition leaves out windows that do not exist. $X_0$ is in the first window alone, while an input in the middle is in $k$ of them.

### With pencil and paper

Keep $X = (2, 1, 3, 0, 4, 1)$ and $W = (1, 2, -1)$, and suppose that $G = (1, 2, -1, 3)$ came back.

| Entry | From | Terms | Sum |
|---|---|---|---|
| $\partial L / \partial W_1$ | (2) | $G_0 X_1 + G_1 X_2 + G_2 X_3 + G_3 X_4$ | $1 + 6 + 0 + 12 = 19$ |
| $\partial L / \partial b$ | (2) | $G_0 + G_1 + G_2 + G_3$ | $1 + 2 - 1 + 3 = 5$ |
| $\partial L / \partial X_2$ | (3) | $G_2 W_0 + G_1 W_1 + G_0 W_2$ | $-1 + 4 - 1 = 2$ |
| $\partial L / \partial X_5$ | (3) | $G_3 W_2$ | $-3$ |

### Reading the gradients off the loop

The condition in (3) is awkward to code, and we can avoid it. Every term of (2) and (3) comes from one product $W_v X_{c+v}$ that the forward loop added to $Y_c$. So run *the same loop* again. At each product, give each of the two factors its branch: $G_c$ times the other factor.

| The forward loop did | So the backward loop does |
|---|---|
| `y[c] += w[v] * x[c + v]` | `gradW[v] += g[c] * x[c + v]` |
| | `gradX[c + v] += g[c] * w[v]` |

Starting from zeros, `+=` adds the branches as they arrive. A window that does not exist is never visited, so there is no condition to write.
"""

# %%
g = np.array([1.0, 2, -1, 3])

gradW, gradX = np.zeros(3), np.zeros(6)
for c in range(4):
    for v in range(3):
        gradW[v] += g[c] * x[c + v]  # One term of (2)
        gradX[c + v] += g[c] * w[v]  # One term of (3)

print(f"dL/dW = {gradW}\ndL/db = {g.sum()}\ndL/dX = {gradX}")
assert (gradW[1], g.sum(), gradX[2], gradX[5]) == (19, 5, 2, -3)

# %% [markdown]
r"""
## Two dimensions: the window is a square

In a picture, the window starts at a row $r$ and a column $c$, and the kernel is a $k \times k$ square with offsets $u$ down and $v$ across. Each index of equation (1) becomes a pair:

$$Y_{rc} = \sum_{u} \sum_{v} W_{uv} \, X_{r+u,\,c+v} + b.$$

Slide the window over a $4 \times 5$ picture, with $k = 2$ and $b = 0$. **Predict:** which pixels of $X$ are in only one window, and which are in four?
"""

# %%
picture = np.array([[1.0, 2, 0, 1, 3], [0, 3, 1, 2, 0], [2, 1, 0, 4, 1], [1, 0, 2, 1, 2]])
kernel = np.array([[1.0, 2], [-1, 3]])


def slide(picture, kernel):
    k = len(kernel)
    output = np.zeros((picture.shape[0] - k + 1, picture.shape[1] - k + 1))
    for r, c in np.ndindex(output.shape):  # Every pair (r, c), row by row.
        output[r, c] = np.sum(kernel * picture[r : r + k, c : c + k])
    return output


# %% tags=["folded"]
# Show the window at each of its twelve positions.
def drawSliding(figure, position):
    r, c = divmod(position, 4)
    window = np.s_[r : r + 2, c : c + 2]
    matrices = [
        Matrix("$X$", picture, VALUE, marked=window),
        Matrix("$W$", kernel, PARAMETER, marked=np.s_[:, :]),
        "→",
        Matrix("$Y$", slide(picture, kernel), VALUE, marked=np.s_[r, c]),
    ]
    caption = f"$Y_{{{r},{c}}}$  =  " + spellSum(kernel.ravel(), picture[window].ravel())
    drawMatrices(figure.subplots(), matrices, caption)


explore(
    drawSliding,
    "A two by two window of X is marked. Its products with the kernel add up to one entry of Y.",
    height=2.9,
    position=slider("position", range(12), start=5, hasButtons=True),
)

# %% [markdown]
r"""
A corner pixel is in one window, the other border pixels are in two, and the six inner pixels are in four.

### The gradient scatters back

The rule that we read off the loop holds here too. For each product, `gradX[r + u, c + v] += G[r, c] * W[u, v]`. Take all the offsets of one window together: **the kernel, scaled by $G_{rc}$, is added onto the window that $Y_{rc}$ came from.** The forward pass gathers a window into a number, and the backward pass scatters a number over a window.

The slider numbers the twelve positions of the window from 0, row by row. **Predict:** will the pixel in row 1, column 1 keep the gradient that it gets at position 0? After which position is it final?
"""

# %% tags=["folded"]
# Show dL/dX as the windows add to it, one at a time.
upstream = np.array([[1.0, 2, 0, -1], [3, -2, 1, 0], [1, 0, 2, 1]])


def scatterUpTo(position):
    total = np.zeros_like(picture)
    for r, c in list(np.ndindex(upstream.shape))[: position + 1]:
        total[r : r + 2, c : c + 2] += upstream[r, c] * kernel
    return total


def drawScatter(figure, position):
    r, c = divmod(position, 4)
    window = np.s_[r : r + 2, c : c + 2]
    matrices = [
        Matrix("$G$", upstream, GRADIENT, marked=np.s_[r, c]),
        Matrix("$W$", kernel, PARAMETER),
        "→",
        Matrix(f"$G_{{{r},{c}}} W$", upstream[r, c] * kernel, GRADIENT, marked=np.s_[:, :]),
        "→",
        Matrix(r"$\partial L/\partial X$ so far", scatterUpTo(position), GRADIENT, marked=window),
    ]
    drawMatrices(figure.subplots(), matrices)


assert [scatterUpTo(position)[1, 1] for position in (0, 1, 4, 5, 11)] == [3, 1, 7, 5, 5]
explore(
    drawScatter,
    "One entry of G scales the kernel, and the result is added onto one window of dL/dX.",
    height=2.5,
    position=slider("position", range(12), start=1, hasButtons=True),
)

# %% [markdown]
r"""
That pixel gets a share from each of its four windows, at positions 0, 1, 4 and 5, and ends at $3 - 2 + 6 - 2 = 5$. Where windows overlap, their gradients add.

### What nine numbers can do

An output is large where its window looks like the kernel: ink under the positive weights, and none under the negative ones. So $Y$ is a map of where the kernel's pattern occurs, and is called a **feature map**.

**Predict:** which kernel is blind to a level stroke? When the digit moves, does the map change its shape?
"""

# %%
kernels = {
    "right minus left": np.array([[0, 0, 0], [-1, 0, 1], [0, 0, 0]]),
    "below minus above": np.array([[0, -1, 0], [0, 0, 0], [0, 1, 0]]),
    "rising stroke": np.array([[-1, -1, 2], [-1, 2, -1], [2, -1, -1]]),
    "blur": np.full((3, 3), 1 / 9),
}


def drawKernel(figure, kernel, shift):
    digit = np.roll(onTheLeft[0], shift, axis=1)
    drawFiltering(figure, digit, kernel, slide(digit, kernel))


for each in kernels.values():  # Moving the input moves the output, and does nothing else.
    assert np.allclose(slide(moved[0], each), np.roll(slide(onTheLeft[0], each), 12, axis=1))
explore(
    drawKernel,
    "A digit, a three by three kernel, and a feature map that marks the digit's edges.",
    height=2.5,
    kernel=choice("kernel", kernels, start="below minus above"),
    shift=slider("move right", range(13)),
)

# %% [markdown]
r"""
"Right minus left" is our opening rule. Along a level stroke both neighbours are ink, so it gives 0 there, while "below minus above" marks the stroke's top and bottom.

Whatever the kernel, **moving the input moves the output by the same amount**, as long as the digit stays clear of the border. This is called **equivariance**, and it is what the linear layer lacked.

## Channels, stride and padding

Three additions make the full layer. Each changes the indices, and none changes the method.

**Channels.** One kernel finds one pattern, so a layer has $C_\text{out}$ of them, each with its own bias, and puts out a stack of maps. The maps in a stack are its **channels**. The next layer then has a stack of $C_\text{in}$ channels as input, as does a first layer that reads the red, green and blue of a photograph. So a kernel has one $k \times k$ slice for each input channel $i$, and output channel $o$ adds up what all its slices find. That lets it look for "a level edge here *and* an upright one there".

**Stride.** The window may move $s$ pixels at a time, to make a smaller map. Output $(r, c)$ then reads the window that starts at $(rs, cs)$.

**Padding.** Each convolution loses $k - 1$ rows and columns. To prevent that, first put a border of zeros, $p$ pixels wide, round the picture. Call the padded input $\tilde X$.

With the sample's index $n$ in front, one entry of the output is

$$\boxed{Y_{norc} = \sum_{i} \sum_{u} \sum_{v} W_{oiuv} \, \tilde X_{n,\,i,\,rs+u,\,cs+v} + b_o} \tag{4}$$

| | $X$ | $W$ | $b$ | $Y$ and $G$ |
|---|---|---|---|---|
| shape | $(N, C_\text{in}, D_0, D_1)$ | $(C_\text{out}, C_\text{in}, k, k)$ | $(C_\text{out},)$ | $(N, C_\text{out}, M_0, M_1)$ |

$D_0$ and $D_1$ are the input's height and width, and $M_0$ and $M_1$ are the output's. Libraries write this layout as `(N, C, H, W)`; we keep the letter $W$ for the weights.
"""

# %% [markdown]
r"""
### How large is the output?

Take either axis, of length $D$, or $D + 2p$ once padded. The window for output $c$ takes up $k$ places from $cs$ on, so it fits if $cs + k \le D + 2p$, that is, if $c \le (D + 2p - k) / s$. The largest whole such $c$ is that fraction rounded down, written $\lfloor \; \rfloor$. Add one, because $c$ starts at 0:

$$\boxed{M = \left\lfloor \frac{D + 2p - k}{s} \right\rfloor + 1} \tag{5}$$

The next picture counts the windows that cover each pixel, and outlines the first and the last window. It starts at $k = 3$, $s = 2$ and $p = 1$. **Predict** from (5): with $k = 3$ and $s = 1$, which padding keeps the output at $8 \times 8$? With $s = 2$ and no padding, is every pixel read?
"""


# %% tags=["folded"]
# Count the windows over each pixel: with W and G all ones, that count is dL/dX.
def drawWindows(figure, k, s, p):
    drawCoverage(figure, nnlib.Conv2DLayer(1, 1, k, stride=s, padding=p), 8, s, p)


ones, strided = np.ones((1, 1, 8, 8)), nnlib.Conv2DLayer(1, 1, 3, stride=2, randomSeed=0)
assert nnlib.Conv2DLayer(1, 1, 3, padding=1).forward(ones).shape == ones.shape
reached = strided.backward(strided.forward(ones))[0, 0] != 0
assert reached[:7, :7].all() and not reached[7].any() and not reached[:, 7].any()
explore(
    drawWindows,
    "An eight by eight input in a border of zeros, with the number of windows over each pixel, "
    "and the grid of outputs.",
    height=3.8,
    k=slider("kernel size k", range(1, 6), start=3),
    s=slider("stride s", range(1, 4), start=2),
    p=slider("padding p", range(3), start=1),
)

# %% [markdown]
r"""
At stride 1, padding 1 keeps the size, and so does $p = (k - 1) / 2$ for any odd $k$. With $s = 2$ and $p = 0$, equation (5) rounds $5 / 2$ down, and the last row and column are in no window. They cannot affect the loss, so their gradient is 0.

### The gradients of the full layer

Equation (4) is still a sum of products of one weight and one input, so each factor still gets $G$ times the other. $W_{oiuv}$ is used for every sample and every position, in output channel $o$ alone, and so is $b_o$:

$$\boxed{\frac{\partial L}{\partial W_{oiuv}} = \sum_{n,r,c} G_{norc} \, \tilde X_{n,\,i,\,rs+u,\,cs+v}} \qquad \boxed{\frac{\partial L}{\partial b_o} = \sum_{n,r,c} G_{norc}} \tag{6}$$

A pixel is used by every output channel, in every window that covers it. We state its gradient as the loop computes it, starting from zeros:

$$\boxed{\frac{\partial L}{\partial \tilde X_{n,\,i,\,rs+u,\,cs+v}} \mathrel{+}= G_{norc} \, W_{oiuv}} \qquad \text{for all } n, o, r, c, i, u, v. \tag{7}$$

The middle of $\tilde X$ is a copy of $X$, and its border is constant. So $\partial L / \partial X$ is $\partial L / \partial \tilde X$ with the border cut off.

## The layer as loops

We will write this layer twice, so what the two versions share comes first: the parameters, the padding and equation (5). For Xavier's rule of lesson 09, an output reads $C_\text{in} k^2$ inputs, and an input feeds up to $C_\text{out} k^2$ outputs.
"""


# %%
class ConvParts(BaseLayer):
    def __init__(self, inputChannels, outputChannels, k, stride=1, padding=0, randomSeed=None):
        self.k, self.stride, self.padding = k, stride, padding
        shape = (outputChannels, inputChannels, k, k)
        self.weights = xavierUniform(shape, inputChannels * k**2, outputChannels * k**2, randomSeed)
        self.bias = np.zeros(outputChannels)
        self.gradWeights = np.zeros_like(self.weights)
        self.gradBias = np.zeros_like(self.bias)

    def pad(self, X):
        p = self.padding
        return np.pad(X, ((0, 0), (0, 0), (p, p), (p, p)))  # (before, after) for each axis

    def crop(self, padded):
        p, (height, width) = self.padding, padded.shape[2:]
        return padded[:, :, p : height - p, p : width - p]

    def findOutputShape(self, X):
        M0, M1 = ((D + 2 * self.padding - self.k) // self.stride + 1 for D in X.shape[2:])  # (5)
        return len(X), len(self.bias), M0, M1

    def getParameters(self):
        return [self.weights, self.bias]

    def getGradients(self):
        return [self.gradWeights, self.gradBias]


# %% [markdown]
r"""
Equation (4) has seven indices, so there are seven loops. `np.ndindex(shape)` runs through every index of an array of that shape, which lets us write them as two: one over the outputs, and one over the weights of a kernel. `zeroGrad` comes with `BaseLayer`, and fills the layer's gradients with zeros.
"""


# %%
class LoopConv(ConvParts):
    def forward(self, inputData):
        padded, W, s = self.pad(inputData), self.weights, self.stride
        Y = np.zeros(self.findOutputShape(inputData))
        for n, o, r, c in np.ndindex(Y.shape):
            Y[n, o, r, c] = self.bias[o]
            for i, u, v in np.ndindex(W.shape[1:]):
                Y[n, o, r, c] += W[o, i, u, v] * padded[n, i, r * s + u, c * s + v]  # (4)
        self.inputCache, self.outputCache = inputData, Y
        return Y

    def backward(self, outputGradient):
        padded, W, s, G = self.pad(self.inputCache), self.weights, self.stride, outputGradient
        gradPadded = np.zeros(padded.shape)
        self.zeroGrad()  # The loops add, so clear what the previous call left.
        for n, o, r, c in np.ndindex(G.shape):
            self.gradBias[o] += G[n, o, r, c]  # (6)
            for i, u, v in np.ndindex(W.shape[1:]):
                pixel = (n, i, r * s + u, c * s + v)
                self.gradWeights[o, i, u, v] += G[n, o, r, c] * padded[pixel]  # (6)
                gradPadded[pixel] += G[n, o, r, c] * W[o, i, u, v]  # (7)
        return self.crop(gradPadded)


# %% [markdown]
r"""
With so many axes, a mix-up can hide behind any two that are equally long. So we check with a stride and with padding, where neither the input nor the output is square.
"""

# %%
generator = np.random.default_rng(0)
batch = generator.normal(size=(4, 2, 5, 7))
assertGradients(LoopConv(2, 3, k=3, stride=2, padding=1, randomSeed=0), batch)

# %% [markdown]
r"""
## From seven loops to one matrix product

The loops are right, but Python carries out every multiplication by itself, and a batch of digits needs millions. NumPy is fast when it is handed a whole matrix product. Can we find one in equation (4)?

Look at the small picture again. Each output is the four numbers of the kernel times the four numbers of a window, added up. That is a row times a column, if we write the kernel as a row and the window as a column. So copy **every window into a column** of a new matrix $U$. This is called **unfolding**, or *im2col*, for "image to columns".

Only the top two rows of the picture are shown here, which makes four windows.
"""

# %%
strip = picture[:2]
unfolded = np.column_stack([strip[:, c : c + 2].ravel() for c in range(4)])
flatKernel = kernel.reshape(1, 4)
assert np.array_equal(flatKernel @ unfolded, slide(strip, kernel))

# %% tags=["folded"]
# Draw the unfolding, and the product.
figure, (top, bottom) = newFigure(rows=2, height=4.4)
markedColumn = Matrix("$U$", unfolded, VALUE, marked=np.s_[:, 1])
drawMatrices(top, [Matrix("$X$", strip, VALUE, marked=np.s_[:, 1:3]), "→", markedColumn])
flat = Matrix("$F$: the kernel as a row", flatKernel, PARAMETER, marked=np.s_[:, :])
product = Matrix("$Y$", flatKernel @ unfolded, VALUE, marked=np.s_[0, 1])
drawMatrices(bottom, [flat, "×", markedColumn, "=", product])
showFigure(
    figure,
    "A two by two window of X becomes one column of U. The kernel, written as a row, times that "
    "column gives one entry of Y.",
)

# %% [markdown]
r"""
To do this in general, number the triples $(i, u, v)$ with one index $m$, and the positions $(r, c)$ with one index $t$. Count them in the order that `reshape` uses, with the last index running fastest: $m = (ik + u)k + v$ and $t = r M_1 + c$. Now define

$$F_{om} = W_{oiuv}, \qquad U_{n,m,t} = \tilde X_{n,\,i,\,rs+u,\,cs+v}.$$

$F$ is $W$ reshaped, with a kernel in each row. $U_n$ is the unfolded sample $n$, with a window in each column. The three sums of equation (4) visit each $m$ once, so they become one sum:

$$Y_{n,o,t} = \sum_m F_{om} \, U_{n,m,t} + b_o.$$

The summed index is last in $F$ and first in $U_n$, so this is a matrix product. Here $b$ is a column, added to every column of the result.

$$\boxed{Y_n = F \, U_n + b} \qquad (C_\text{out}, \, C_\text{in} k^2) \text{ times } (C_\text{in} k^2, \, M_0 M_1) \text{ gives } (C_\text{out}, \, M_0 M_1). \tag{8}$$

A convolution is a linear layer that treats each window as a sample. The samples are columns here, where lesson 02 had rows, so the weights stand on the left.
"""

# %% [markdown]
r"""
### The gradients as matrix products

Reshape $G$ in the same way, and write equation (6) with the new indices. It sums over $t$, which comes last in both factors, so transpose the right one:

$$\frac{\partial L}{\partial F_{om}} = \sum_n \sum_t G_{n,o,t} \, U_{n,m,t} = \sum_n \sum_t (G_n)_{ot} \, (U_n^\top)_{tm}, \qquad \boxed{\frac{\partial L}{\partial F} = \sum_n G_n U_n^\top} \tag{9}$$

Towards the input there are two steps, as there were on the way forward. $U_{n,m,t}$ affects $Y_{n,o,t}$ for every $o$, at the rate $F_{om}$. The summed index $o$ comes first in both factors, so transpose the left one:

$$\frac{\partial L}{\partial U_{n,m,t}} = \sum_o F_{om} \, G_{n,o,t} = \sum_o (F^\top)_{mo} \, (G_n)_{ot}, \qquad \boxed{\frac{\partial L}{\partial U_n} = F^\top G_n} \tag{10}$$

Unfolding only copied pixels, and **what is copied on the way forward is summed on the way back**. So add each entry of $\partial L / \partial U$ onto the pixel that it was copied from. This is called **folding**:

$$\boxed{\frac{\partial L}{\partial \tilde X_{n,\,i,\,rs+u,\,cs+v}} \mathrel{+}= \frac{\partial L}{\partial U_{n,m,t}}} \qquad \text{for all } n, m, t. \tag{11}$$

Put (10) into (11) and you have equation (7) again, with its sum over $o$ done first.
"""

# %% [markdown]
r"""
### Unfolding without a loop over the windows

A loop that copies one window at a time would still be long. So fill $U$ by rows. In the figure, row 0 of $U$ holds the top left pixel of every window, and that is the slice `strip[0, 0:4]`. Row 1 is `strip[0, 1:5]`.

In general, offset $(u, v)$ reads the rows $u, u + s, u + 2s, \dots$ and the columns $v, v + s, v + 2s, \dots$. That is one slice with step $s$, for all windows, channels and samples at once. The loop has $k^2$ rounds, however large the batch is.

Three pieces of NumPy help. `np.s_[...]` saves an index for later use. On arrays with three axes, `@` makes one matrix product for each $n$, and `.mT` transposes each of the matrices.
"""


# %%
class Conv(ConvParts):
    def pixelsAt(self, u, v):
        """The slice of the padded input that holds offset (u, v) of every window."""
        s, (M0, M1) = self.stride, self.findOutputShape(self.inputCache)[2:]
        return np.s_[:, :, u : u + s * M0 : s, v : v + s * M1 : s]

    def forward(self, inputData):
        self.inputCache, padded, k = inputData, self.pad(inputData), self.k
        N, outputChannels, M0, M1 = self.findOutputShape(inputData)
        windows = np.zeros((N, inputData.shape[1], k, k, M0, M1))  # Axes n, i, u, v, r, c
        for u, v in np.ndindex(k, k):
            windows[:, :, u, v] = padded[self.pixelsAt(u, v)]
        self.columnCache = U = windows.reshape(N, -1, M0 * M1)  # Axes n, m, t
        F = self.weights.reshape(outputChannels, -1)
        self.outputCache = (F @ U + self.bias[:, None]).reshape(N, outputChannels, M0, M1)  # (8)
        return self.outputCache

    def backward(self, outputGradient):
        N, outputChannels, M0, M1 = outputGradient.shape
        G = outputGradient.reshape(N, outputChannels, M0 * M1)
        F, U = self.weights.reshape(outputChannels, -1), self.columnCache
        self.gradWeights[...] = (G @ U.mT).sum(axis=0).reshape(self.weights.shape)  # (9)
        self.gradBias[...] = G.sum(axis=(0, 2))  # (6): over n and t at once
        gradColumns = F.T @ G  # (10)
        return self.crop(self.fold(gradColumns.reshape(N, -1, self.k, self.k, M0, M1)))

    def fold(self, gradWindows):
        gradPadded = np.zeros(self.pad(self.inputCache).shape)
        for u, v in np.ndindex(self.k, self.k):
            gradPadded[self.pixelsAt(u, v)] += gradWindows[:, :, u, v]  # (11)
        return gradPadded


assertGradients(Conv(2, 5, k=3, stride=2, padding=1, randomSeed=0), batch)

# %% [markdown]
r"""
That shows that `backward` matches `forward`. It does not show that `forward` is a convolution: a wrong reshape, undone faithfully on the way back, would pass too. The loops are equation (4) word for word, so they are the standard to compare with.

We compare `nnlib.Conv2DLayer` as well, which the next lesson uses. It is the matrix form with error messages. It leaves the unfolding to NumPy's `sliding_window_view`, and puts the columns of all the $U_n$ into one wide matrix, so that a single product serves the batch and does the sum over $n$ in (9). It takes and returns the same shapes as ours, but inside it keeps the batch axis last, for speed: NumPy then copies and adds long runs of memory, not the short rows of a picture.
"""


# %%
def runBothWays(layer, X):
    layer.bias[...] = np.arange(len(layer.bias))  # A bias of zeros would prove nothing.
    Y = layer.forward(X)
    G = np.random.default_rng(1).normal(size=Y.shape)
    return Y, layer.backward(G), layer.gradWeights, layer.gradBias


settings = [(k, s, p) for k in (1, 2, 3) for s in (1, 2, 3) for p in (0, 2)]
for k, s, p in settings:
    expected = runBothWays(LoopConv(2, 3, k, s, p, randomSeed=0), batch)
    for Layer in (Conv, nnlib.Conv2DLayer):
        found = runBothWays(Layer(2, 3, k, s, p, randomSeed=0), batch)
        for ours, theirs in zip(expected, found, strict=True):
            assert ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=1e-10)
print(f"In {len(settings)} settings, all three layers agree on the output and on every gradient.")

# %% [markdown]
r"""
### What the matrix form bought

Not fewer multiplications: both forms make one for each combination of the seven indices in `forward`, and two in `backward`. What changes is who makes them. The next cell counts the lines of each class that Python runs in one `forward` and one `backward`, with eight $3 \times 3$ kernels on digits.
"""


# %% tags=["folded"]
# Count the lines that Python runs inside a layer's methods.
def countLines(layer, X):
    count = 0

    def onEvent(frame, event, _):
        nonlocal count
        count += event == "line"
        return onEvent if event != "call" or frame.f_locals.get("self") is layer else None

    previous = sys.gettrace()
    sys.settrace(onEvent)
    try:
        layer.backward(layer.forward(X))
    finally:
        sys.settrace(previous)
    return count


digits = examples[:, None, :, :28]  # None adds the axis of channels: (500, 1, 28, 28).
lineCounts = []
print("digits   multiplications   lines in LoopConv   lines in Conv")
for N in (1, 2, 3):
    inLoops, inMatrices = (countLines(Layer(1, 8, 3), digits[:N]) for Layer in (LoopConv, Conv))
    print(f"{N:6} {3 * N * 8 * 26 * 26 * 9:17,} {inLoops:19,} {inMatrices:15,}")
    lineCounts.append((inLoops, inMatrices))
assert lineCounts[2][0] > 2.9 * lineCounts[0][0] and lineCounts[0][0] > 200_000
assert lineCounts[2][1] == lineCounts[0][1] < 500

# %% [markdown]
r"""
The loops run hundreds of thousands of lines for each digit. The matrix form runs the same small number for any batch, and the multiplications happen in NumPy's compiled code.

The price is memory. At stride 1, $U$ holds nearly every pixel $k^2$ times, and must be kept until `backward`. To see the gain in seconds on your own machine, set `wantsTiming` to `True`.
"""

# %%
wantsTiming = False

conv = Conv(1, 8, 3)
conv.forward(digits[:8])  # Eight digits of one channel: (8, 1, 28, 28)
copyCount = conv.columnCache.size / digits[:8].size
print(f"U is {copyCount:.1f} times as large as X.")
assert 7 < copyCount < 9


def findSeconds(layer):
    return min(timeit.repeat(lambda: layer.backward(layer.forward(digits[:8])), number=1, repeat=3))


if wantsTiming:
    slow, fast = findSeconds(LoopConv(1, 8, 3)), findSeconds(conv)
    print(f"Loops: {slow:.2f} s. Matrices: {fast:.5f} s, or {slow / fast:,.0f} times as fast.")

# %% [markdown]
r"""
### Folding with `=`

Unfolding assigns with `=`, so it is natural to write its mirror image with `=` too. Then each window overwrites what the others gave to a pixel. **Predict:** at which stride will a $2 \times 2$ kernel get away with that?
"""


# %%
class CarelessConv(Conv):
    def fold(self, gradWindows):
        gradPadded = np.zeros(self.pad(self.inputCache).shape)
        for u, v in np.ndindex(self.k, self.k):
            gradPadded[self.pixelsAt(u, v)] = gradWindows[:, :, u, v]  # Should be +=.
        return gradPadded


assert checkGradients(CarelessConv(2, 4, k=2, stride=2, randomSeed=0), batch[:3]).passed
report = checkGradients(CarelessConv(2, 4, k=2, stride=1, randomSeed=0), batch[:3])
assert [(each.tensor, each.cause) for each in report.findings] == [("input", "repeated-index")]
report

# %% [markdown]
r"""
At stride 2 the windows do not overlap, no pixel has a second branch, and the check passes. The report above is for stride 1. Even there the weights' gradients are right, so this layer would train well alone and mislead every layer before it. Always check a convolution with windows that overlap.

## Learning the rule once

Back to the edges. The linear layer had over a million weights and 500 digits. The convolution gets one random $3 \times 3$ kernel and only **five** digits, again all on the left. Indexing with `None` gives them their axis of channels, of length 1.
"""

# %%
edgeFinder = Conv(1, 1, k=3, randomSeed=0)
optimizer = SGDOptimizer(1, momentum=0.9)
trainer = Trainer(edgeFinder, MSELoss(), optimizer, batchSize=5, randomSeed=0, showProgress=False)
trainer.fit(examples[:5, None], findEdges(examples[:5])[:, None], epochCount=400)

convLeft, convMoved = (edgeFinder.forward(each[:, None])[:, 0] for each in (onTheLeft, moved))
convErrors = measureError(convLeft, onTheLeft), measureError(convMoved, moved)
print(f"The learned kernel\n{edgeFinder.weights[0, 0].round(3) + 0}\n")
print("error        on the left   moved")
print(f"linear layer {leftError:11.1%} {movedError:7.1%}")
print(f"convolution  {convErrors[0]:11.1%} {convErrors[1]:7.1%}")
assert np.allclose(edgeFinder.weights[0, 0], kernels["right minus left"], atol=1e-4)
assert max(convErrors) < 1e-6

# %% tags=["folded"]
# Draw both layers' answers for the moved digit.
figure = blankFigure(height=2.1)
pictureRow = [findEdges(moved)[0], linearMoved[0], convMoved[0]]
drawImageTable(figure, [pictureRow], ["moved"], ["Edges", "Linear layer", "Convolution"])
showFigure(figure, "The convolution finds every edge of the moved digit, and the linear layer few.")

# %% [markdown]
r"""
The kernel became "right minus left", and works in places where it never saw ink. Five digits were plenty, because equation (6) sums over positions: every window with ink in it was an example for the same nine weights.

This job suited the layer exactly, being local and the same everywhere. A single convolution could not learn to mirror the picture, which a linear layer can. Its restrictions are a bet that nearby pixels belong together, in the same way everywhere. Lesson 13 tests that bet on reading digits.

## Your turn

### Exercise 1: a stride, by hand

A one-dimensional convolution has stride 2, no padding and no bias, so $Y_c = \sum_v W_v X_{2c+v}$. Let

$$X = (1, 2, -1, 3, 0, 5), \qquad W = (2, 1, 3), \qquad G = (1, -2).$$

Work out $Y$, $\partial L / \partial W$ and $\partial L / \partial X$ on paper, and type each as a list.
"""

# %% tags=["exercise"]
myOutput = None
myGradWeights = None
myGradInput = None

# %% tags=["check"]
# Run this cell to check exercise 1.
overlap = "One input is in both windows, and its two branches add."
checkAll(
    myOutput=checkAnswer(myOutput, [1, 1], [([1, 12], "The second window starts at entry 2.")]),
    myGradWeights=checkAnswer(myGradWeights, [3, -4, -1]),
    myGradInput=checkAnswer(
        myGradInput,
        [2, 1, -1, -2, -6, 0],
        [
            ([2, 1, -4, -2, -6, 0], overlap),
            ([2, 1, 3, -2, -6, 0], overlap),
            ([2, 1, -1, -2, -6], "An input that is in no window still has a gradient."),
        ],
    ),
)

# %% [markdown] tags=["hint"]
r"""
Write the two windows down first. $\partial L / \partial W$ is the sum of the windows, each scaled by its $G_c$. For $\partial L / \partial X$, start from six zeros and add $G_c W$ onto each window.
"""

# %% [markdown] tags=["solution"]
r"""
The windows are $(1, 2, -1)$ and $(-1, 3, 0)$, so $Y = (2 + 2 - 3,\; -2 + 3 + 0)$. The weights get the first window minus twice the second. Scattering adds $(2, 1, 3)$ onto entries 0 to 2 and $(-4, -2, -6)$ onto entries 2 to 4. Entry 2 gets $3 - 4$, and entry 5 is in no window.
"""

# %% tags=["solution"]
myOutput = [1, 1]
myGradWeights = [3, -4, -1]
myGradInput = [2, 1, -1, -2, -6, 0]

# %% tags=["wrong"]
myOutput = [1, 1]
myGradWeights = [3, -4, -1]
myGradInput = [2, 1, -4, -2, -6, 0]

# %% [markdown]
r"""
### Exercise 2: sizes

A batch of 10 colour photographs has the shape $(10, 3, 32, 48)$. It goes into a layer with 16 kernels of size 5, stride 2 and padding 1. Without running the layer, give the shape of the output, the number of parameters with the biases, and the shape of one sample's unfolded matrix $U_n$.
"""

# %% tags=["exercise"]
myOutputShape = None
myParameterCount = None
myUnfoldedShape = None

# %% tags=["check"]
# Run this cell to check exercise 2.
checkAll(
    myOutputShape=checkAnswer(
        myOutputShape, (10, 16, 15, 23), [((10, 16, 14, 22), "Mind the padding, and the + 1.")]
    ),
    myParameterCount=checkAnswer(
        myParameterCount,
        1216,
        [(416, "A kernel has a slice for each input channel."), (1200, "Add the biases.")],
    ),
    myUnfoldedShape=checkAnswer(myUnfoldedShape, (75, 345), [((345, 75), "A window is a column.")]),
)

# %% [markdown] tags=["hint"]
r"""
Use equation (5) once for the height and once for the width. The other shapes are under equation (4) and beside equation (8).
"""

# %% [markdown] tags=["solution"]
r"""
$M_0 = \lfloor 29 / 2 \rfloor + 1 = 15$ and $M_1 = \lfloor 45 / 2 \rfloor + 1 = 23$. A window has $3 \cdot 5 \cdot 5 = 75$ entries, and there are $15 \cdot 23 = 345$ windows. Each of the 16 kernels has 75 weights and a bias, whatever the size of the photograph.
"""

# %% tags=["solution"]
myOutputShape = (10, 16, 15, 23)
myParameterCount = 16 * (75 + 1)
myUnfoldedShape = (75, 345)

# %% tags=["wrong"]
myOutputShape = (10, 16, 14, 22)
myParameterCount = 416

# %% [markdown]
r"""
### Exercise 3: a convolution on a ring

Some signals have no ends, such as temperatures round the equator. For them the window wraps round, and the output is as long as the input. With a batch $X$ of shape $(N, D)$ and a kernel of $k$ weights,

$$Y_{nc} = \sum_v W_v \, X_{n,\,(c+v) \bmod D},$$

where mod $D$ means the remainder after dividing by $D$, Python's `% D`. Write both methods. Loops are welcome.
"""


# %% tags=["exercise"]
class RingConv(BaseLayer):
    def __init__(self, weights):
        self.weights = np.array(weights, dtype=float)
        self.gradWeights = np.zeros_like(self.weights)

    def forward(self, inputData):
        raise NotImplementedError  # Replace this line.

    def backward(self, outputGradient):
        raise NotImplementedError  # Replace this line.

    def getParameters(self):
        return [self.weights]

    def getGradients(self):
        return [self.gradWeights]


# %% tags=["check"]
# Run this cell to check exercise 3.
rings = np.array([[2.0, 1, 3, 0, 4], [1, -2, 0, 5, 1]])
checkLayer(RingConv([1, 2, -1]), rings, expectedOutput=[[1, 7, -1, 6, 7], [-3, -7, 9, 6, 5]])

# %% [markdown] tags=["hint"]
r"""
Write `forward` as loops over `n`, `c` and `v`, round one line with `+=`. Copy the loops into `backward`, and give each factor of that line `G[n, c]` times the other. Clear `gradWeights` first.
"""

# %% [markdown] tags=["solution"]
r"""
The index of the input has changed and the rule has not. This version keeps only the loop over offsets, as `Conv` does: `np.roll(X, -v, axis=1)` holds offset $v$ of every window, and rolling the other way returns each gradient to its input.
"""


# %% tags=["solution"]
class RingConv(RingConv):
    def forward(self, inputData):
        Y = np.zeros(inputData.shape)
        for v, weight in enumerate(self.weights):
            Y += weight * np.roll(inputData, -v, axis=1)
        self.inputCache, self.outputCache = inputData, Y
        return Y

    def backward(self, outputGradient):
        X, G = self.inputCache, outputGradient
        gradInput = np.zeros(X.shape)
        for v, weight in enumerate(self.weights):
            self.gradWeights[v] = np.sum(G * np.roll(X, -v, axis=1))
            gradInput += np.roll(G * weight, v, axis=1)
        return gradInput


# %% tags=["wrong"]
class RingConv(RingConv):
    def forward(self, inputData):
        self.inputCache = inputData
        return sum(weight * np.roll(inputData, -v, 1) for v, weight in enumerate(self.weights))

    def backward(self, outputGradient):
        gradInput = np.zeros(outputGradient.shape)
        for v, weight in enumerate(self.weights):
            self.gradWeights[v] += np.sum(outputGradient * np.roll(self.inputCache, -v, axis=1))
            gradInput += np.roll(outputGradient * weight, v, axis=1)
        return gradInput


# %% [markdown]
r"""
### Exercise 4: the backward pass is a convolution too

Equation (3) looks much like equation (1). Indeed, with one channel, stride 1 and no padding, $\partial L / \partial X$ is itself a convolution of a padded $G$ with a rearranged kernel.

Find the padding and the rearrangement. Then return $\partial L / \partial X$ with one call of this lesson's `slide`, and no loop of your own. `G` is a matrix, and `W` is a square matrix of any size.
"""


# %% tags=["exercise"]
def findInputGradient(G, W):
    raise NotImplementedError  # Replace this line.


# %% tags=["check"]
# Run this cell to check exercise 4.
def tryInputGradient():
    for k in (2, 3, 4):
        layer = nnlib.Conv2DLayer(1, 1, k, randomSeed=k)
        G = np.random.default_rng(k).normal(size=layer.forward(np.zeros((1, 1, 6, 7))).shape)
        found = findInputGradient(G[0, 0].copy(), layer.weights[0, 0].copy())
        assert found is not None, "Your function returned None. Is a `return` missing?"
        assert np.shape(found) == (6, 7), (
            f"With k = {k} the input is (6, 7), and your gradient is {np.shape(found)}."
        )
        assert np.allclose(found, layer.backward(G)[0, 0]), (
            f"With k = {k} the shape is right and the numbers are not. In equation (3), which "
            "way does the index of G move as v grows?"
        )


checkWork(tryInputGradient)

# %% [markdown] tags=["hint"]
r"""
Work in one dimension first. In (1) the input's index grows with $v$, and in (3) the index of $G$ falls, so substitute $v' = k - 1 - v$. How many zeros must stand before $G_0$ so that no index is negative? `np.pad(G, p)` pads every side, and `W[::-1]` reverses an axis.
"""

# %% [markdown] tags=["solution"]
r"""
Put $k - 1$ zeros on each side of $G$, so that $\tilde G_{c+k-1} = G_c$. The zeros stand in for the windows that do not exist. With $v' = k - 1 - v$, equation (3) becomes

$$\frac{\partial L}{\partial X_q} = \sum_v \tilde G_{q-v+k-1} \, W_v = \sum_{v'} W_{k-1-v'} \, \tilde G_{q+v'},$$

which is equation (1) with the kernel reversed. In two dimensions, reverse both axes.
"""


# %% tags=["solution"]
def findInputGradient(G, W):
    return slide(np.pad(G, len(W) - 1), W[::-1, ::-1])


# %% tags=["wrong"]
def findInputGradient(G, W):
    return slide(np.pad(G, len(W) - 1), W.T)


# %% tags=["wrong"]
def findInputGradient(G, W):
    return slide(np.pad(G, 1), W[::-1, ::-1])


# %% [markdown]
r"""
## Recap

| | In one dimension | As matrices |
|---|---|---|
| forward | $Y_c = \sum_v W_v X_{c+v} + b$ | unfold $\tilde X$ into $U$, then $Y_n = F U_n + b$ |
| $\partial L / \partial W$ | $\sum_c G_c X_{c+v}$ | $\sum_n G_n U_n^\top$, reshaped |
| $\partial L / \partial b$ | $\sum_c G_c$ | $G$ summed over samples and positions |
| $\partial L / \partial X$ | $\sum_v G_{q-v} W_v$ | $F^\top G_n$, folded with `+=` and cropped |
| output length | $D - k + 1$ | $\lfloor (D + 2p - k) / s \rfloor + 1$ |

When a formula has too many indices, write its loops. Run them again for the gradient, and give each factor $G$ times the other. Then keep the loops as the test for the fast version.

PyTorch calls this layer `torch.nn.Conv2d`, and lays out its input and its weights as we do. Unfolding and folding are `torch.nn.Unfold` and `torch.nn.Fold`.
"""
