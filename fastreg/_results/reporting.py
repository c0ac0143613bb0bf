"""A fit's inference as a summary, a frame and a repr."""

from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from .._present.display import GIVEN_WHAT_BINDS, NEGATIVE_VARIANCE, UNSEEN_BY_CLUSTERS, UNSEEN_NOISE
from .._present.tables import Summary, Table
from .._support.types import Fields
from .._support.warnings import listing
from .binding import active_names
from .inference import Inference

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa


class Reporting(Inference):
    def _notes(self) -> list[str | Table]:
        notes: list[str | Table] = []
        if self.aliased:
            value = "0, or the nearest value allowed" if self._binding else "0"
            notes.append(f"Aliased, and set to {value}: {listing(self.aliased)}")
        if self._binding:
            names = list(dict.fromkeys(chain(*active_names(self._binding, self.terms))))
            which = "" if self._solution.n_targets == 1 else " for some target"
            notes += [f"Active{which}: {listing(names) or 'none'}", GIVEN_WHAT_BINDS]
        return notes

    def summary(self) -> Summary:
        """Return the table of coefficients, tests and fit statistics, for print or a notebook."""
        ends, is_robust = self.conf_int(), self._robust_root is not None
        kind, t = f" ({self._cov_type})" * (is_robust or self._is_known), "tz"[self._is_known]
        columns = {"coef": self.coef, f"stderr{kind}": self.stderr}
        columns |= {t: self.tvalues, f"P(>|{t}|)": self.pvalues}
        columns |= {"[2.5%": ends[..., 0], "97.5%]": ends[..., 1]}
        f = {f"{'Wald ' * is_robust}F({self._df_model}, {self._df})": self.fvalue}
        f = {} if self._binding else f | {"P(>F)": self.f_pvalue}
        statistics: list[Fields] = [
            {"RSS": self.rss, "sigma": self.sigma, "residual df": self.df_resid},
            {self._r2_label: self.r2, "adjusted": self.adj_r2, **f},
            {
                "log-likelihood": self.loglik,
                "AIC": self.aic,
                "BIC": self.bic,
                "condition": self.cond,
            },
        ]
        on_cov, on_tests = self._on_covariance()
        notes = [*self._notes(), *filter(None, [self._search_note, *on_tests])]
        return self._describe(self.method, columns, [*statistics, on_cov], notes)

    def _on_covariance(self) -> tuple[Fields, list[str]]:
        """The summary's line about the covariance, and its notes."""
        line: Fields = {"covariance": self._cov_type}
        unseen = self._unseen is not None
        if self._is_known:
            return line | {"chi-squared": self.chi2, "P(>chi-squared)": self.chi2_pvalue}, []
        if self._cov_df is None:
            return line, [UNSEEN_NOISE * unseen]
        is_negative = bool(np.all(self.df_resid) and np.isnan(self.stderr[self._kept]).any())
        notes = [UNSEEN_BY_CLUSTERS * unseen, NEGATIVE_VARIANCE * is_negative]
        return line | {"clusters": self._cov_df + 1}, notes

    @overload
    def to_frame(self, backend: Literal["pandas"] = "pandas") -> "pd.DataFrame": ...
    @overload
    def to_frame(self, backend: Literal["polars"]) -> "pl.DataFrame": ...
    @overload
    def to_frame(self, backend: Literal["pyarrow"]) -> "pa.Table": ...
    def to_frame(self, backend: str = "pandas") -> Any:
        """Return the summary's table as a data frame, with a row for each term.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}

        Returns
        -------
        frame
            ``term``, ``coef``, ``stderr``, ``t``, ``p``, and the 95% interval's ``low`` and
            ``high``. If y had columns, their tables follow each other, and ``target`` comes first.
        """
        from .._present.frames import frame_of

        k, (low, high) = self._solution.n_targets, np.moveaxis(self.conf_int(), -1, 0)
        keys: Fields = {"term": np.array(self.terms * k, object)}
        if not self._schema.flat:
            targets = np.array(self._schema.targets, object) if self._schema.targets else range(k)
            keys = {"target": np.repeat(targets, len(self.terms))} | keys
        table = {"coef": self.coef, "stderr": self.stderr, "t": self.tvalues, "p": self.pvalues}
        table |= {"low": low, "high": high}
        return frame_of({name: cells.T.flatten() for name, cells in table.items()}, backend, keys)

    def __repr__(self) -> str:
        columns = {"coef": self.coef, "stderr": self.stderr}
        statistics = {"RSS": self.rss, "sigma": self.sigma, self._r2_label: self.r2}
        return repr(self._describe(self.method, columns, [statistics], self._notes()))

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
