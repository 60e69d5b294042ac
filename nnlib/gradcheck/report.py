"""What a check found, as plain text and as HTML."""

import html
import re
from dataclasses import dataclass

import numpy as np

from nnlib.arrays import Array
from nnlib.gradcheck.pictures import Html, drawComparison

PASS_COLOR, FAIL_COLOR = "#009e73", "#d55e00"


@dataclass
class Finding:
    tensor: str  # "input", or the parameter's attribute name.
    cause: str
    message: str
    layer: str = ""  # In a model, the path to the layer at fault, such as "layers[2]".

    def __post_init__(self) -> None:
        self.message = self.message[:1].upper() + self.message[1:]


@dataclass
class Row:
    tensor: str
    passed: bool
    claimed: Array | None  # None if `backward` gave no array of the right shape.
    measured: Array  # NaN at the entries of a large tensor that were not sampled.

    def describe(self) -> list[str]:
        difference = "no gradient to compare"
        if self.claimed is not None:
            largest = np.abs(self.claimed - self.measured)[~np.isnan(self.measured)].max(initial=0)
            # Digits below this are rounding, and differ from machine to machine.
            difference = f"differs by {largest:.2g}"
            if largest < 1e-6:
                difference = "differs by < 1e-6" if self.passed else "see below"
        return [
            "pass" if self.passed else "FAIL",
            self.tensor,
            str(self.measured.shape),
            difference,
        ]


@dataclass(repr=False)
class Report:
    subject: str
    rows: list[Row]
    findings: list[Finding]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def headline(self) -> str:
        return f"Gradient check of {self.subject}: {'passed' if self.passed else 'FAILED'}"

    def __bool__(self) -> bool:
        """So that `assert checkGradients(...)` can fail."""
        return self.passed

    def __repr__(self) -> str:
        table = [row.describe() for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [self.headline]
        lines += ["  " + "  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        lines += [f"[{finding.cause}] {finding.message}" for finding in self.findings]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])

    def _repr_html_(self) -> str:
        return frame(self.headline, self.passed, self.toHtmlBody())

    def toHtmlBody(self) -> str:
        rows = []
        for row in self.rows:
            result, *rest = row.describe()
            cells = [f'<b style="color:{PASS_COLOR if row.passed else FAIL_COLOR}">{result}</b>']
            cells += [f"<code>{html.escape(rest[0])}</code>", *map(html.escape, rest[1:])]
            rows.append("".join(f'<td style="text-align:left">{cell}</td>' for cell in cells))
        parts = (
            [f'<table style="margin:4px 0"><tr>{"</tr><tr>".join(rows)}</tr></table>']
            if rows
            else []
        )
        parts += [
            paragraph(f"<b>{each.cause}</b>: {toHtml(each.message)}") for each in self.findings
        ]
        return "".join(parts + [paragraph(f"<i>Note:</i> {toHtml(note)}") for note in self.notes])

    def pictures(self, tensor: str | None = None) -> Html:
        """Your gradient, the measured one and their difference, for a notebook to show.

        Without a name, this draws each tensor that failed, or all of them if none did.
        """
        names = [row.tensor for row in self.rows]
        if tensor is not None and tensor not in names:
            raise ValueError(f"This report has no tensor {tensor!r}. It has {names}.")
        rows = [
            row
            for row in self.rows
            if row.tensor == tensor or tensor is None and row.passed == self.passed
        ]
        drawn = [drawComparison(row.tensor, row.claimed, row.measured) for row in rows]
        return Html("".join(drawn) or paragraph("There is no gradient to draw."), repr(self))


def toHtml(message: str) -> str:
    """Escape a message, which may quote the learner, and set its `quoted` parts as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(message))


def paragraph(content: str) -> str:
    return f'<div style="margin:4px 0">{content}</div>'


def frame(headline: str, passed: bool | None, body: str) -> str:
    """A box with a coloured edge. Its text takes the theme's colour, and is never read as TeX."""
    color = {True: PASS_COLOR, False: FAIL_COLOR, None: "#888888"}[passed]
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {color};'
        f'padding:2px 12px;max-width:52em"><b>{html.escape(headline)}</b>{body}</div>'
    )
