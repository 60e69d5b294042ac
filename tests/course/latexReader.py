"""Compute what a formula says, one entry at a time. It shares no code with the drills."""

import itertools
import math
import re

import numpy as np

FUNCTIONS = {
    r"\tanh": math.tanh,
    r"\sigma": lambda a: 1 / (1 + math.exp(-a)),
    r"\ln": math.log,
    r"\exp": math.exp,
}
ENDS = ("+", "-", ")", "}", "=", None)


class Reader:
    """Each method reads a phrase, and returns its value as a function of a dict of indices."""

    def __init__(self, text, arrays, lengths):
        text = re.sub(r"\\left|\\right|\\,", " ", text)
        text = re.sub(r"\\frac\{\\partial L\}\{\\partial (\w)(_\{\w+\}|_\w)?\}", r"∂\1\2", text)
        self.tokens = re.findall(r"\\[a-z]+|\d+|∂?[A-Za-z](?:_\{\w+\}|_\w)?|\S", text)
        self.arrays, self.lengths = arrays, lengths

    def peek(self):
        return self.tokens[0] if self.tokens else None

    def take(self, expected=None):
        token = self.tokens.pop(0)
        assert expected in (None, token), (expected, token)
        return token

    def readSum(self):
        terms = []
        while not terms or self.peek() in ("+", "-"):
            sign = -1 if self.peek() in ("+", "-") and self.take() == "-" else 1
            terms.append((sign, self.readProduct()))
        return lambda at: sum(sign * term(at) for sign, term in terms)

    def readProduct(self):
        factors = []
        while not factors or self.peek() not in ENDS:
            exponent = -1 if self.peek() == "/" and self.take() else 1
            factor = self.readAtom()
            if self.peek() == "^":
                self.take()
                exponent *= int(self.take())
            factors.append((factor, exponent))
        return lambda at: math.prod(factor(at) ** exponent for factor, exponent in factors)

    def readGroup(self, brackets):
        self.take(brackets[0])
        inside = self.readSum()
        self.take(brackets[1])
        return inside

    def readAtom(self):
        if self.peek() == "(":
            return self.readGroup("()")
        token = self.take()
        if token.isdigit():
            return lambda at: int(token)
        if token == r"\frac":
            above, below = self.readGroup("{}"), self.readGroup("{}")
            return lambda at: above(at) / below(at)
        if token == r"\sum":
            _, index, term = self.take("_"), self.take(), self.readProduct()

            def addUp(at):
                assert index not in at, f"The index {index} is both free and summed over."
                return sum(term(at | {index: each}) for each in range(self.lengths[index]))

            return addUp
        if token == "e":
            self.take("^")
        if token in ("e", r"\sqrt", *FUNCTIONS):
            function = FUNCTIONS.get(token, math.exp if token == "e" else math.sqrt)
            argument = self.readGroup("()" if token in FUNCTIONS else "{}")
            return lambda at: function(argument(at))
        name, indices = splitSymbol(token)
        return lambda at: float(self.arrays[name][tuple(at[index] for index in indices)])


def splitSymbol(token):
    name, _, indices = token.partition("_")
    return name, indices.strip("{}")


def readEquations(equations, arrays):
    """`arrays`, and the left side of each equation. A gradient's name is like "∂X"."""
    lengths = {"n": len(arrays["X"]), "i": 4, "j": 3, "k": 2} if "X" in arrays else {}
    arrays = {name: np.asarray(value) for name, value in arrays.items()}
    arrays |= {"N": np.array(lengths.get("n")), "D": np.array(lengths.get("i"))}
    for equation in equations:
        reader = Reader(equation, arrays, lengths)
        (name, indices), _, right = splitSymbol(reader.take()), reader.take("="), reader.readSum()
        assert reader.peek() is None, equation
        shape = [lengths[index] for index in indices]
        places = itertools.product(*map(range, shape))
        entries = [right(dict(zip(indices, place, strict=True))) for place in places]
        arrays[name] = np.reshape(entries, shape)
    return arrays
