"""The table of an analysis of variance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._present.tables import Summary, Table, shown_targets
from .._support.types import Array


@dataclass(frozen=True, repr=False)
class Anova:
    """Sequential sums of squares: a row for each term in order, then one for the residuals.

    Attributes
    ----------
    terms : tuple of str
        Without the intercept and aliased terms, and with ``"Residuals"`` last.
    df, ss, ms, f, p : ndarray
        Degrees of freedom, sums of squares, mean squares, F statistics and their p-values.
    note : str
        Any limit on those tests.
    """

    __module__ = "fastreg"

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
