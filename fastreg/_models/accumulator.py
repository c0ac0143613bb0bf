"""`Accumulator`: exact least squares over chunks that are each seen once."""

from typing import Any, overload

import numpy as np

from .._bases.hinges import Knots, check_time_kind, given_knots
from .._bases.polynomials import check_degree, polynomial_basis, with_rounding
from .._bases.splines import SplineKnots, all_knots, check_spline_degree, spline_knots
from .._data.inputs import as_columns, as_floats
from .._native import LINEAR, Columns, interval
from .._results.covariance import CovOfSums
from .._results.fit import Fit
from .._results.piecewise import PiecewiseFit
from .._results.ridge import RidgeFit
from .._sources.stream import Stream
from .._support.options import Method, Missing, drops
from .._support.penalties import one_alpha
from .._support.state import read_only
from .._support.types import Array, Data
from .constrained import solve_constrained
from .ols import linear_fit
from .polynomial import polynomial_fit
from .ridge_primal import estimates_of, solve_primal
from .spline import spline_fit


def _domain_ends(domain: Data) -> tuple[Array, tuple[str | None, ...] | None]:
    """Shape (2, n), and any kinds of time."""
    if domain is None:
        raise ValueError(
            "a polynomial or spline stream needs domain=(low, high), the rough range of x"
        )
    columns = as_columns(domain, "domain")
    ends = as_floats(columns)
    if len(ends) != 2 or not (np.isfinite(ends).all() and (ends[0] <= ends[1]).all()):
        raise ValueError(f"domain must be (low, high), finite and in that order, not {domain!r}")
    if columns.arrays[0].dtype.kind != "f":  # rounded, they might have closed up
        ends += np.spacing(abs(ends)) * [[-1], [1]]
    return ends, columns.time_kinds


class Accumulator(Stream):
    """Least squares over chunks of rows, in O(p²) memory. It is picklable and thread-safe.

    For any split and order of the rows, the result has 13 digits, or an error within ten times
    that of Householder QR on all the centred rows.

    Parameters
    ----------
    intercept : bool
        Whether to fit one.
    degree : int, optional
        Fit a polynomial of this degree, as `polynomial` does.
    domain : (low, high), optional
        The rough range of x, which a polynomial needs; for several variables, two sequences.
        Rows outside it are welcome, but a poor guess worsens the conditioning.
    knots : array_like, optional
        Fit a piecewise line with these knots, as `piecewise` does. With `degree` and `domain`, fit
        a spline, as `spline` does, whose end knots are the domain's.
    missing : {"raise", "drop"}
        As for `ols`.

    Examples
    --------
    >>> first, second = Accumulator(), Accumulator()
    >>> (first.update([0, 1], [1, 3]) + second.update([2], [5])).fit().coef
    array([1., 2.])
    """

    def __init__(
        self,
        intercept: bool = True,
        *,
        degree: int | None = None,
        domain: Data = None,
        knots: Data = None,
        missing: Missing = "raise",
    ) -> None:
        drops(missing)
        model: dict[str, Any] = {}
        basis = LINEAR[bool(intercept)]
        if knots is not None and degree is not None and intercept:
            ends, time_kinds = _domain_ends(domain)
            inner = spline_knots(knots, check_spline_degree(degree))
            check_time_kind(inner.as_knots(), time_kinds)
            basis = inner.basis(interval(*ends), "the domain")
            model = {"spline": inner._asdict(), "time_kinds": time_kinds}
        elif knots is not None:
            if domain is not None or not intercept:
                raise ValueError("knots needs an intercept, and goes with domain only given degree")
            given = given_knots(knots)
            basis, model = given.basis(given.domain()), {"knots": given._asdict()}
        elif degree is not None:
            ends, time_kinds = _domain_ends(domain)
            model = {"degree": check_degree(degree), "ends": ends, "time_kinds": time_kinds}
            basis = polynomial_basis(interval(*ends), degree, bool(intercept))
        elif domain is not None:
            raise ValueError("domain is for polynomials; give degree too")
        super().__init__(basis, missing, model)

    def _check_inputs(self, inputs: Columns) -> None:
        super()._check_inputs(inputs)
        if "spline" in self._model:
            check_time_kind(SplineKnots(**self._model["spline"]).as_knots(), inputs.time_kinds)
        if "knots" in self._model:
            check_time_kind(Knots(**self._model["knots"]), inputs.time_kinds)
        elif self._model and self._model["time_kinds"] and not inputs.time_kinds:
            raise TypeError("domain holds times but X holds numbers; give both in one form")

    def _safe_range(self) -> tuple[float, float]:
        if "degree" in self._model:
            return self._model["ends"][0].max(), self._model["ends"][1].min()
        if "spline" in self._model:
            return tuple(all_knots(self._basis)[[0, -1]])
        reach = 1e30 / self._basis.input_scale[0] if self._model else np.inf
        return -reach, reach

    @overload
    def fit(
        self,
        *,
        alpha: None = None,
        bounds: Data = None,
        constraints: Data = None,
        cov: CovOfSums = "classical",
        method: Method = "auto",
    ) -> Fit: ...
    @overload
    def fit(self, *, alpha: float, method: Method = "auto") -> RidgeFit: ...
    def fit(
        self,
        *,
        alpha: float | None = None,
        bounds: Data = None,
        constraints: Data = None,
        cov: CovOfSums = "classical",
        method: Method = "auto",
    ) -> Fit | RidgeFit:
        """Return the fit to all the rows so far. More may follow. With one `alpha`, the result is
        that of `ridge`. The other options are as for `ols`, but only ``"classical"`` and
        ``"known"`` can do without the rows."""
        if alpha is not None:
            if bounds is not None or constraints is not None:
                raise ValueError("alpha goes with neither bounds nor constraints")
            return self._ridge_fit(one_alpha(alpha, "an Accumulator"), cov, method)
        if cov not in ("classical", "known"):
            raise ValueError(
                f"cov must be 'classical' or 'known', as an Accumulator keeps no rows, not {cov!r}"
            )
        return self._classical_fit(method, bounds, constraints)._with_cov(cov)

    def _ridge_fit(self, alpha: float, cov: CovOfSums, method: Method) -> RidgeFit:
        if self._model:
            raise ValueError("alpha goes with neither degree nor knots; give the terms as columns")
        if cov != "classical":
            raise ValueError("cov does not go with alpha, as a ridge fit has no standard errors")
        schema, gram, _ = self._rows_so_far()
        solution = solve_primal(gram, self._basis.intercept, alpha, method)
        return RidgeFit._of(schema, *estimates_of(solution, alpha), alpha)

    def _classical_fit(self, method: Method, bounds: Data, constraints: Data) -> Fit:
        schema, gram, _ = self._rows_so_far()
        if "degree" in self._model:
            domain = interval(*self._model["ends"])
            basis = with_rounding(self._basis, domain, gram.epsilons)
            solution, held = solve_constrained(gram, schema, basis, bounds, constraints, method)
            return polynomial_fit(
                schema, solution, domain, gram.epsilons, degree=self._model["degree"], **held
            )
        solution, held = solve_constrained(gram, schema, self._basis, bounds, constraints, method)
        if "spline" in self._model:
            return spline_fit(schema, solution, SplineKnots(**self._model["spline"]), **held)
        if "knots" in self._model:
            return PiecewiseFit._of(
                schema, solution, knots=read_only(self._model["knots"]["values"]), **held
            )
        return linear_fit(schema, solution, held)

    def __repr__(self) -> str:
        kind = "polynomial" if "degree" in self._model else "piecewise" if self._model else "linear"
        kind = "spline" if "spline" in self._model else kind
        return f"Accumulator: {kind}, {self.n_obs:,} observations"
