"""Tables as text and as HTML."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

MOST_TARGETS = 8  # more would fill several screens


def number(value: Any, digits: int = 4) -> str:
    """At least `digits` decimals, and as many significant figures."""
    if isinstance(value, str | int | np.integer | np.datetime64 | np.timedelta64):
        return str(value)
    if value != 0 and not 1e-3 <= abs(value) < 1e9:
        return f"{value:.{digits}e}"
    return f"{value:.{digits + 2 * (0 < abs(value) < 0.1)}f}"


def shown_targets(k: int) -> tuple[range, list[str]]:
    """The targets to print, and a line about any others."""
    if k <= MOST_TARGETS:
        return range(k), []
    return range(3), [f"... and {k - 3:,} more targets, which the attributes hold"]


class Table(NamedTuple):
    """Rows of text: the first is the header, and each starts with its label."""

    rows: list[list[str]]

    @classmethod
    def of(
        cls,
        labels: Sequence[str],
        header: Sequence[str],
        columns: Sequence[Any],
        blank_nan: bool = False,
    ) -> "Table":
        body = [
            [label, *("" if blank_nan and cell != cell else number(cell) for cell in cells)]
            for label, *cells in zip(labels, *columns, strict=True)
        ]
        return cls([["", *header], *body])

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        return "\n".join(
            "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for label, *cells in self.rows
        )

    def html(self) -> str:
        header, *body = ([escape(cell) for cell in row] for row in self.rows)
        head = "".join(f"<th>{cell}</th>" for cell in header)
        rows = "".join(
            f'<tr><th style="text-align:left">{label}</th>'
            + "".join(f"<td>{cell}</td>" for cell in cells)
            + "</tr>"
            for label, *cells in body
        )
        return f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"


class Summary:
    """Lines and tables, shown as text in a terminal and as HTML in a notebook."""

    def __init__(self, parts: Sequence[str | Table]) -> None:
        self._parts = parts

    def __repr__(self) -> str:
        return "\n\n".join(part if isinstance(part, str) else part.text() for part in self._parts)

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{'<br>'.join(map(escape, part.splitlines()))}</p>"
            if isinstance(part, str)
            else part.html()
            for part in self._parts
        )
