"""A problem is a list of steps, each of which names one value, and the numbers to try it on."""

from dataclasses import dataclass, field

from nnlib.arrays import Array
from nnlib.course.drills.notation import toLatex
from nnlib.course.drills.terms import SUMS, Term, symbol
from nnlib.course.drills.tidy import tidy

# No two are equal, so that a wrong axis or a missing transpose cannot hide.
LENGTHS = {"n": 5, "i": 4, "j": 3, "k": 2, "": 1}
# Each parameter's symbol, and its attribute in the layer.
ATTRIBUTES = {"W": "weights", "b": "bias", "s": "scale", "V": "outputWeights"}


@dataclass
class Problem:
    input: Term
    steps: dict[Term, Term] = field(default_factory=dict)  # A symbol, and what it stands for.
    numbers: dict[Term, Array] = field(default_factory=dict)  # Fractions: input and parameters.

    def define(self, name: str, term: Term) -> Term:
        value = symbol(name, *term.axes)
        self.steps[value] = tidy(term)
        return value

    @property
    def output(self) -> Term:
        return list(self.steps)[-1]

    @property
    def parameters(self) -> list[Term]:
        used = {each.name: each for term in self.steps.values() for each in term.walk()}
        return [used[name] for name in ATTRIBUTES if name in used]

    def findUsers(self, value: Term) -> list[Term]:
        return [user for user, term in self.steps.items() if value in term.walk()]

    def writeFormula(self) -> str:
        """The steps in LaTeX. Only a sum, or a value that is used twice, keeps its own name."""
        uses = [each for term in self.steps.values() for each in term.walk()]
        unnamed: dict[Term, Term] = {}
        equations = []
        for value, term in self.steps.items():
            whole = term.substitute(unnamed)
            if uses.count(value) == 1 and not any(x.operation in SUMS for x in term.walk()):
                unnamed[value] = whole
            else:
                equations.append(writeEquation(value, tidy(whole)))
        return r", \qquad ".join(equations)


def writeEquation(value: Term, term: Term) -> str:
    return f"{toLatex(value)} = {toLatex(term)}"
