"""The table of an analysis of variance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.factors import Factors, spans
from .._present.tables import Summary, Table, shown_targets
from .._support.types import Array, Matrix


def pooled(
    names: tuple[str, ...], kept: Matrix, df: Matrix, ss: Array, factors: Factors
) -> tuple[tuple[str, ...], Matrix, Array]:
    """From a row for each kept input and one for the residuals, those of the table, in which a
    factor has one row. `names` has every input's."""
    labels, owners = list(names), np.arange(len(names))
    for factor, span in zip(factors, spans(factors), strict=True):
        for j in span:
            labels[j], owners[j] = factor.name, span.start
    starts = np.flatnonzero(np.diff(owners[kept], prepend=-1, append=-2))
    terms = (*(labels[j] for j in kept[starts[:-1]]), "Residuals")
    return terms, np.add.reduceat(df, starts), np.add.reduceat(ss, starts)


@dataclass(frozen=True, repr=False)
class Anova:
    """Sequential sums of squares: a row for each term or factor, then one for the residuals.

    Attributes
    ----------
    terms : tuple of str
        Without the intercept and aliased terms, and with ``"Residuals"`` last.
    df, ss, ms, f, p : ndarray
        Degrees of freedom, sums of squares, mean squares, F statistics and their p-values.
    note : str
        Any limit on those tests.
    """

    terms: tuple[str, ...]
    df: np.ndarray[Any, np.dtype[np.int64]]
    ss: Array
    ms: Array
    f: Array
    p: Array
    note: str = ""

    def _shown(self) -> Summary:
        values = np.stack([self.ss, self.ms, self.f, self.p], axis=1)
        values = values.reshape(len(self.terms), 4, -1)
        header = ["df", "sum sq", "mean sq", "F", "P(>F)"]
        targets, notes = shown_targets(values.shape[2])
        tables = [
            Table.of(self.terms, header, [self.df, *values[..., t].T], blank_nan=True)
            for t in targets
        ]
        return Summary([*tables, *notes, *filter(None, [self.note])])

    def __repr__(self) -> str:
        return repr(self._shown())

    def _repr_html_(self) -> str:
        return self._shown()._repr_html_()
