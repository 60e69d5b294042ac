"""Which names a cell of Python defines, changes and uses, found without running it."""

import ast
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
LONGEST_CELL = 100_000  # Characters. A longer cell can still run, but is not searched for names.


@dataclass(frozen=True)
class Names:
    binds: frozenset[str] = frozenset()  # By assignment, import, def or class, at the top level.
    changes: frozenset[str] = frozenset()  # As in `a.b = 1`, `a[0] = 1` and `a.append(1)`.
    uses: frozenset[str] = frozenset()  # Global names, at any depth.
    isOpaque: bool = False  # It may define anything: `import *`, `%%writefile` or `%%time`.
    isUnfinished: bool = False  # It still raises NotImplementedError somewhere.


def findNames(source: str) -> Names:
    try:
        with warnings.catch_warnings(action="ignore"):
            code = TransformerManager().transform_cell(source * (len(source) <= LONGEST_CELL))
            tree, uses = ast.parse(code), findGlobals(symtable.symtable(code, "cell", "exec"))
    except (SyntaxError, ValueError, RuntimeError, MemoryError):
        return Names()
    binds, changes = set(), set()
    for node in walkTopLevel(tree):
        if isinstance(node, SCOPES):
            binds.add(node.name)
        elif isinstance(node, ast.alias):
            binds.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            binds.add(node.id)
        elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            changes.add(findRoot(node))
        elif isinstance(node, ast.AugAssign):
            uses.add(findRoot(node.target))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            changes.add(findRoot(getattr(node.value.func, "value", node.value)))
    isOpaque = "*" in binds or source.lstrip().startswith("%%")
    return Names(
        frozenset(binds),
        frozenset(changes),
        frozenset(uses),
        isOpaque,
        "NotImplementedError" in uses,
    )


def findGlobals(table: symtable.SymbolTable) -> set[str]:
    used = [each for each in table.get_symbols() if each.is_referenced() and each.is_global()]
    return {each.get_name() for each in used}.union(*map(findGlobals, table.get_children()))


def walkTopLevel(tree: ast.AST) -> Iterator[ast.AST]:
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*SCOPES, ast.Lambda, ast.comprehension)):
            pending += ast.iter_child_nodes(node)


def findRoot(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
