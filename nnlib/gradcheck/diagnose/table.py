"""The step-by-step view: what each array of `backward` is, or where it first goes wrong."""

import ast
from collections import defaultdict
from contextlib import suppress
from typing import Any

from nnlib.gradcheck.diagnose.findings import Mark, Step
from nnlib.gradcheck.diagnose.limits import OutOfBudget
from nnlib.gradcheck.diagnose.recording import Event, isFloat
from nnlib.gradcheck.diagnose.steps import Steps


def tabulate(steps: Steps, culprits: list[Any]) -> list[Step]:
    """In a loop, an array counts as a gradient only if it is one in every round."""
    groups = defaultdict[tuple[Any, str], list[Event]](list)
    for event in steps.events:
        site, isArray = event.site, event.value.ndim or isFloat(event.value)
        isStored = not (isinstance(site.statement, ast.For) or site.isHandedDown)
        if event.isBackward and isArray and isStored:
            isPlain = site.name == "return" and isinstance(site.node, ast.Name)
            name = site.text if isPlain else site.name.partition("[")[0]
            groups[site.statement, name].append(event)
    spoiled: set[Event | str] = set()
    with suppress(OutOfBudget):
        for event in (each for each in steps.events if each.site.statement in culprits):
            spoiled |= steps.findEffects(event) - steps.matches.keys()
    rows = []
    for (statement, name), events in groups.items():
        site = events[-1].site  # Of `dx += term`, this is the total.
        names = [steps.matches.get(e) for e in events if e.site is site and e.value.any()]
        value = names[-1] if names and all(names) else None
        mark = Mark.SPOILED if spoiled.intersection(events) else Mark.INTERMEDIATE
        mark = Mark.GRADIENT if value else mark
        if statement in culprits:
            mark = Mark.FIRST_WRONG if statement is culprits[0] else Mark.SUSPECT
        rows.append(Step(site.function.quote(statement), name, value, mark))
    return rows
