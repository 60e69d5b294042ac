"""The code that a learner starts from."""

from nnlib.course.drills.notation import nameGradient, toCode
from nnlib.course.drills.problem import ATTRIBUTES, Problem
from nnlib.course.drills.terms import SIZE_NAMES, Term


def writeShape(value: Term) -> str:
    return f"({', '.join(SIZE_NAMES.get(axis, '1') for axis in value.axes)})"


def writeClass(problem: Problem, body: list[str], className: str, baseName: str) -> str:
    """A subclass whose `backward` finds the forward values again, and then runs `body`."""
    X, Y = problem.input.name, problem.output.name
    lines = [f"{X}, {nameGradient(Y)} = self.inputCache, outputGradient"]
    lines += [f"{each.name} = self.{ATTRIBUTES[each.name]}" for each in problem.parameters]
    lines += [f"{value.name} = {toCode(term)}" for value, term in problem.steps.items()]
    method = "".join(f"        {line}".rstrip() + "\n" for line in [*lines, "", *body])
    return f"class {className}({baseName}):\n    def backward(self, outputGradient):\n{method}"


def writeSkeleton(
    problem: Problem, className: str = "MyLayer", baseName: str = "drill.Layer"
) -> str:
    body = [
        f"# Fill in self.{nameGradient(ATTRIBUTES[each.name])}, of shape {writeShape(each)}."
        for each in problem.parameters
    ]
    body += [
        f"# Return the gradient of {problem.input.name}.",
        "raise NotImplementedError  # Replace this line.",
    ]
    return writeClass(problem, body, className, baseName)
