"""Write a tidy term in LaTeX, for one entry, and in NumPy, for all entries at once."""

from fractions import Fraction

from nnlib.course.drills.terms import SIZE_NAMES, SUMS, Term, asTerm

HALF = Fraction(1, 2)
FUNCTIONS = {"tanh": r"\tanh", "sigmoid": r"\sigma", "log": r"\ln", "exp": r"\exp"}
LONGEST_EXPONENT = 7  # In nodes. A longer one is hard to read in small type, and gets exp( ).
# Each infix operation's sign in Python, and how tightly it binds.
INFIX = {
    "add": ("+", 1),
    "subtract": ("-", 1),
    "multiply": ("*", 2),
    "divide": ("/", 2),
    "matmul": ("@", 2),
}


def toLatex(term: Term, isSmall: bool = False) -> str:
    """In small type, such as an exponent, a fraction is written with a slash."""
    operation, parts = term.operation, [toLatex(each, isSmall) for each in term.operands]
    first = term.operands[0] if parts else term
    if operation == "number":
        return str(term.number)
    if operation in ("symbol", "gradient"):
        indices = "".join(term.axes)
        name = term.name + (f"_{{{indices}}}" if len(indices) > 1 else f"_{indices}" * len(indices))
        return name if operation == "symbol" else rf"\frac{{\partial L}}{{\partial {name}}}"
    if operation == "transpose":  # The indices say it.
        return parts[0]
    if operation in ("add", "subtract"):
        right = parts[1] if operation == "add" else asFactor(term.operands[1], isSmall)
        return f"{parts[0]} {INFIX[operation][0]} {right}"
    if operation == "negative":
        return "-" + asFactor(first, isSmall)
    if operation in ("multiply", "matmul"):
        gap = " " if first.operation == "number" else r" \, "
        product = gap.join(asFactor(each, isSmall) for each in term.operands)
        return product if operation == "multiply" else rf"\sum_{first.axes[1]} {product}"
    if operation == "divide":
        if isSmall and term.operands[1].operation == "number":
            return f"{asFactor(first, isSmall)}/{parts[1]}"
        return rf"\frac{{{toLatex(first, True)}}}{{{toLatex(term.operands[1], True)}}}"
    if operation == "power":
        if term.number == HALF:
            return rf"\sqrt{{{parts[0]}}}"
        return f"{parts[0] if first.operation == 'symbol' else bracket(parts[0])}^{term.number}"
    if operation in SUMS:
        index = first.axes[int(term.number)]
        share = rf"\frac{{1}}{{{SIZE_NAMES[index]}}} " if operation == "mean" else ""
        return rf"{share}\sum_{index} {asFactor(first, isSmall)}"
    argument = toLatex(first, isSmall=True)
    if r"\frac" in argument:  # One kind of fraction at a time.
        argument = parts[0]
    isPlain = not any(each.operation in (*FUNCTIONS, "add", "subtract") for each in first.walk())
    if operation == "exp" and isPlain and len(list(first.walk())) <= LONGEST_EXPONENT:
        return f"e^{{{argument}}}"
    return FUNCTIONS[operation] + bracket(argument)


def asFactor(term: Term, isSmall: bool) -> str:
    text = toLatex(term, isSmall)
    return bracket(text) if term.operation in ("add", "subtract", "negative") else text


def bracket(text: str) -> str:
    isTall = any(mark in text for mark in (r"\frac", r"\sum", r"\sqrt", "(", "^{"))
    return rf"\left({text}\right)" if isTall else f"({text})"


def nameGradient(name: str) -> str:
    return f"grad{name[0].upper()}{name[1:]}"


def toCode(term: Term, binding: int = 0) -> str:
    """The term in brackets, unless it binds at least as tightly as `binding`."""
    text, own = spellCode(term)
    return text if own >= binding else f"({text})"


def spellCode(term: Term) -> tuple[str, int]:
    operation, first = term.operation, next(iter(term.operands), term)
    if operation == "multiply" and first.operation == "divide" and first.operands[0] == asTerm(1):
        return spellCode(term.operands[1] / first.operands[1])
    if operation in INFIX:
        sign, binding = INFIX[operation]
        return f"{toCode(first, binding)} {sign} {toCode(term.operands[1], binding + 1)}", binding
    if operation == "negative":
        return f"-{toCode(first, 2)}", 2
    if operation == "sigmoid":
        return f"1 / (1 + np.exp({toCode(-first)}))", 2
    if operation == "power" and term.number != HALF:
        gap = " " * bool(first.operands)
        return f"{toCode(first, 4)}{gap}**{gap}{term.number}", 3
    if operation in ("sum", "mean"):
        return f"{toCode(first, 4)}.{operation}(axis={term.number}, keepdims=True)", 4
    if operation == "transpose":
        return f"{toCode(first, 4)}.T", 4
    if term.operands:
        return f"np.{'sqrt' if operation == 'power' else operation}({toCode(first)})", 4
    if operation == "gradient":
        return nameGradient(term.name), 4
    return term.name or str(term.number), 4
