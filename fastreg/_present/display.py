"""What `repr` and `summary` say about a fit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.arrays import DURATION
from .._results.model import Schema
from .._support.warnings import listing
from .tables import Summary, Table, number, shown_targets

if TYPE_CHECKING:
    from .._results.fit import Fit

AFTER_CHOOSING_A_DEGREE = (
    "The degree was chosen to fit this data, so the usual p-values would be too small, and are NaN."
)
UNSEEN_NOISE = (
    "A row with leverage 1 has no residual, so a robust covariance cannot see its noise.\n"
    "The terms that rest on it have standard errors that are too small, and p-values of NaN."
)
AFTER_A_KNOT_SEARCH = (
    "The knots were chosen to fit this data, so the usual p-values would be too small, and are "
    'NaN.\nn_knots="auto" judges whether a knot is there; standard errors assume that it is.'
)


def describe(
    fit: "Fit", columns: dict[str, Any], statistics: list[dict[str, Any]], notes: list[str | Table]
) -> Summary:
    """A heading, then for each target a table of the terms and lines of statistics."""
    dropped = f" ({fit.n_dropped:,} dropped)" if fit.n_dropped else ""
    parts: list[str | Table] = [
        f"{type(fit).__name__}: {fit.n_obs:,} observations{dropped}, {len(fit.terms)} terms, "
        f"method {fit.method}"
    ]
    k = np.size(fit.rss)
    targets, omitted = shown_targets(k)
    for t in targets:
        if fit._schema.targets or k > 1:
            parts.append(f"Target: {fit._schema.targets[t] if fit._schema.targets else t}")
        cells = [np.reshape(values, (len(fit.terms), k))[:, t] for values in columns.values()]
        parts.append(Table.of(fit.terms, list(columns), cells))
        parts.append(
            "\n".join(
                "   ".join(
                    f"{name} {number(np.broadcast_to(value, k)[t])}" for name, value in line.items()
                )
                for line in statistics
            )
        )
    return Summary([*parts, *omitted, *notes, *time_notes(fit._schema)])


def brief(fit: "Fit") -> Summary:
    columns = {"coef": fit.coef, "stderr": fit.stderr}
    return describe(
        fit, columns, [{"RSS": fit.rss, "sigma": fit.sigma, r2_label(fit): fit.r2}], fit._notes()
    )


def full(fit: "Fit") -> Summary:
    ends = fit.conf_int()
    columns = {
        "coef": fit.coef,
        "stderr" if fit._cov_type == "classical" else f"stderr ({fit._cov_type})": fit.stderr,
        "t": fit.tvalues,
        "P(>|t|)": fit.pvalues,
        "[2.5%": ends[..., 0],
        "97.5%]": ends[..., 1],
    }
    f_name = f"{'Wald ' * (fit._cov_type != 'classical')}F({fit._df_model}, {fit.df_resid})"
    statistics: list[dict[str, Any]] = [
        {"RSS": fit.rss, "sigma": fit.sigma, "residual df": fit.df_resid},
        {r2_label(fit): fit.r2, "adjusted": fit.adj_r2, f_name: fit.fvalue, "P(>F)": fit.f_pvalue},
        {"log-likelihood": fit.loglik, "AIC": fit.aic, "BIC": fit.bic, "condition": fit.cond},
    ]
    on_tests = fit._search_note, UNSEEN_NOISE * (fit._unseen is not None)
    return describe(fit, columns, statistics, [*fit._notes(), *filter(None, on_tests)])


def r2_label(fit: "Fit") -> str:
    return "R-squared" if fit._has_constant else "R-squared (uncentred)"


def time_notes(schema: Schema) -> list[str]:
    """The unit of each input that holds times."""
    names = [name for name, clock in zip(schema.labels, schema.clocks or (), strict=False) if clock]
    if not names:
        return []
    origin = ", dates from 1970-01-01 UTC" * any(
        c not in (None, DURATION) for c in schema.clocks or ()
    )
    subject = listing(names) if schema.names or schema.n_inputs > 1 else "x"
    return [f"Times count in seconds{origin}, so slopes on {subject} are per second."]


def alias_notes(aliased: tuple[str, ...]) -> list[str | Table]:
    return [f"Aliased, and set to 0: {listing(aliased)}"] if aliased else []
