"""The forms that a problem can take at each level.

Marks hang on these draws: a change to a list, or to the order of two picks, gives every student
another problem. The fingerprints in `tests/course/test_drills.py` hold them still.
"""

from collections.abc import Callable
from fractions import Fraction

from nnlib.course.drills.problem import Problem
from nnlib.course.drills.stream import Stream
from nnlib.course.drills.terms import Term, symbol

HALF, THIRD = Fraction(1, 2), Fraction(1, 3)
CURVES = ("tanh", "sigmoid", "exp", "bell", "log", "root", "hump")
WITHOUT_ROOT = tuple(kind for kind in CURVES if kind != "root")
POSITIVE = ("sigmoid", "exp", "bell", "root", "hump")


class Builder(Problem):
    """A problem that draws its own parts."""

    def __init__(self, level: int, stream: Stream) -> None:
        super().__init__(symbol("x") if level == 1 else symbol("X", "n", "i"))
        self.pick = stream.pick
        self.usedCurves: list[str] = []

    def curve(self, a: Term, kinds: tuple[str, ...] = CURVES, isPlain: bool = False) -> Term:
        """A smooth function of `a`. No kind comes twice in a problem, and none has a pole."""
        kind = self.pick([each for each in kinds if each not in self.usedCurves])
        self.usedCurves.append(kind)
        if kind in ("tanh", "sigmoid"):
            if not isPlain:
                # Only positive slopes: tanh(-a) and sigmoid(-a) would be other spellings.
                a = self.pick((HALF, 1, 2, 3)) * a
                shift = self.pick((-2, -1, 0, 1, 2))
                a = a + shift if shift else a
            return a.tanh() if kind == "tanh" else a.sigmoid()
        if kind == "exp":
            return (self.pick((-1, -HALF, -THIRD, THIRD, HALF, 1)) * a).exp()
        if kind == "bell":
            rate = 1 if isPlain else self.pick((Fraction(1, 4), THIRD, HALF, 1, 2))
            return (-rate * a**2).exp()
        # No common factor, which a person would take out.
        pairs = ((1, 1), (2, 1), (3, 1), (1, 2), (3, 2), (1, 3), (2, 3), (1, 4), (3, 4))
        floor, slope = self.pick(pairs[:3] if isPlain else pairs)
        raised = floor + slope * a**2
        if kind == "hump":
            return 1 / raised
        return raised.log() if kind == "log" else raised**HALF

    def outerCurve(self, a: Term) -> Term:
        """A function of a longer expression, which gets no slope or shift of its own."""
        return self.curve(a, ("tanh", "sigmoid", "bell", "log", "root"), isPlain=True)

    def multiple(self, a: Term) -> Term:
        return self.pick((-3, -2, -1, -HALF, HALF, 1, 2, 3)) * a

    def linear(self, a: Term) -> Term:
        return a @ symbol("W", "i", "j") + symbol("b", "", "j")

    def scale(self, a: Term) -> Term:
        return symbol("s", "", a.axes[1]) * a

    def axis(self) -> int:
        return self.pick((0, 1))


# Level 1: three curves, a product and a sum, in four steps.


def curveOfProduct(p: Builder, x: Term) -> None:
    u, v = p.define("u", p.curve(x)), p.define("v", p.curve(x))
    w = p.define("w", u * v + p.multiple(x))
    p.define("y", p.outerCurve(w))


def productOfCurves(p: Builder, x: Term) -> None:
    u = p.define("u", p.curve(x))
    v = p.define("v", p.outerCurve(u + p.multiple(x)))
    p.define("y", v * p.define("w", p.curve(x)))


def sumOfCurves(p: Builder, x: Term) -> None:
    u = p.define("u", p.curve(x))
    v = p.define("v", p.outerCurve(x * u))
    p.define("y", v + p.multiple(p.define("w", p.curve(x))))


def sharedCurve(p: Builder, x: Term) -> None:
    u = p.define("u", p.curve(x))
    v = p.define("v", p.outerCurve(u + p.multiple(x)))
    p.define("y", u * v + p.define("w", p.curve(x)))


def quotientOfCurves(p: Builder, x: Term) -> None:
    u = p.define("u", p.curve(x, ("tanh", "log", "root")))
    v = p.define("v", p.curve(x, ("sigmoid", "exp", "bell")))
    w = p.define("w", u / (p.pick((1, 2)) + v) + p.multiple(x))
    p.define("y", p.outerCurve(w))


# Level 2: three parameters, two curves and a branch, in four or five steps.


def twoActivations(p: Builder, X: Term) -> None:
    H = p.define("H", p.linear(X))
    A, B = p.define("A", p.curve(H)), p.define("B", p.curve(H))
    p.define("Y", p.scale(A) + p.multiple(B))


def bypass(p: Builder, X: Term) -> None:
    A = p.define("A", p.curve(p.define("H", p.linear(X))))
    B = p.define("B", p.curve(X))
    p.define("Y", A @ symbol("V", "j", "i") + p.multiple(B))


def scaledFeatures(p: Builder, X: Term) -> None:
    A = p.define("A", p.curve(X))
    B = p.define("B", p.scale(A) + p.multiple(X))
    p.define("Y", p.curve(p.define("H", p.linear(B))))


def tiedWeights(p: Builder, X: Term) -> None:
    A = p.define("A", p.curve(p.define("H", p.linear(X))))
    Z = p.define("Z", A @ symbol("W", "i", "j").mT + p.multiple(X))
    p.define("Y", p.scale(p.define("B", p.curve(Z))))


def twoLayers(p: Builder, X: Term) -> None:
    H = p.define("H", p.linear(X))
    B = p.define("B", p.define("A", p.curve(H)) + p.multiple(H))
    p.define("Y", p.curve(p.define("Z", B @ symbol("V", "j", "k"))))


# Level 3: one parameter, two curves and two reductions, in seven or eight steps.


def standardized(p: Builder, X: Term) -> None:
    axis = p.axis()
    B = p.define("B", p.define("A", p.curve(X, WITHOUT_ROOT)) + p.multiple(X))
    C = p.define("C", B - p.define("m", B.reduce("mean", axis)))
    v = p.define("v", (C**2).reduce("mean", axis))
    r = p.define("r", (p.pick((1, 2, 3)) + v) ** HALF)
    p.define("Y", p.scale(C) / r + p.define("U", p.curve(X, WITHOUT_ROOT)))


def weightedMean(p: Builder, X: Term) -> None:
    axis = p.axis()
    A = p.define("A", p.curve(X, POSITIVE))
    P = p.define("P", A / p.define("t", A.reduce("sum", axis)))
    C = p.define("C", X + p.multiple(p.define("m", (P * X).reduce("sum", axis))))
    p.define("Y", p.scale(p.define("B", p.curve(C))))


def relativeSize(p: Builder, X: Term) -> None:
    m = p.define("m", p.define("A", p.curve(X)).reduce("mean", p.axis()))
    B = p.define("B", p.curve(p.define("C", X - m), POSITIVE))
    P = p.define("P", B / p.define("t", B.reduce("mean", p.axis())))
    p.define("Y", p.scale(P) + p.multiple(X))


def damped(p: Builder, X: Term) -> None:
    A = p.define("A", p.curve(X))
    m = p.define("m", (A * X).reduce("mean", p.axis()))
    C = p.define("C", X + p.multiple(m))
    t = p.define("t", p.define("B", p.curve(C, POSITIVE)).reduce("mean", p.axis()))
    p.define("Y", p.scale(p.define("Z", C / (p.pick((1, 2)) + t))))


FAMILIES: dict[int, tuple[Callable[[Builder, Term], None], ...]] = {
    1: (curveOfProduct, productOfCurves, sumOfCurves, sharedCurve, quotientOfCurves),
    2: (twoActivations, bypass, scaledFeatures, tiedWeights, twoLayers),
    3: (standardized, weightedMean, relativeSize, damped),
}
