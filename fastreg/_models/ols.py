"""Multiple linear regression."""

from typing import Any, overload

from .._data.schema import Schema
from .._native import LINEAR, Solution
from .._results.absorbed import AbsorbedFit
from .._results.covariance import Cov, covariance_for
from .._results.fit import Fit
from .._sources import in_memory, open_source, rows_or_sums
from .._support.options import Method, Missing
from .._support.types import Data, Fields
from .._support.warnings import warn_of_tiny
from .absorbed import absorbed_fit
from .constrained import solve_constrained


@overload
def ols(
    X: Data,
    y: Data,
    *,
    absorb: None = None,
    bounds: Data = None,
    constraints: Data = None,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
    cov: Cov = "classical",
    method: Method = "auto",
) -> Fit: ...
@overload
def ols(
    X: Data,
    y: Data,
    *,
    absorb: Data,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
    cov: Cov = "classical",
    method: Method = "auto",
) -> AbsorbedFit: ...
def ols(
    X: Data,
    y: Data,
    *,
    absorb: Data = None,
    bounds: Data = None,
    constraints: Data = None,
    intercept: bool = True,
    weights: Data = None,
    missing: Missing = "raise",
    cov: Cov = "classical",
    method: Method = "auto",
) -> Fit:
    """Fit y = w₀ + w₁x₁ + … + wₙxₙ by least squares.

    Parameters
    ----------
    X : array_like or frame
        Shape (m, n), or (m,) for one column. It is read in place and never changed. It may be
        a Dask array or frame, or a SciPy sparse matrix. A categorical column is a factor, with
        a term for each level but the first.
    y : array_like, series or frame
        Shape (m,), or (m, k) for k targets on one factorisation.
    absorb : array_like, series or frame, optional
        One or several columns of keys, each of whose levels gets a fixed effect. Those take the
        intercept's place. One key may have any number of levels; the others count as columns.
    bounds : (low, high), optional
        Limits on the slopes: each a number, one for every slope, or None.
    constraints : scipy.optimize.LinearConstraint, or a list of them, optional
        Limits on combinations of `coef`, the intercept included. `Fit.active` names the bounds
        and constraints that bind, and inference is conditional on them.
    intercept : bool
        Whether to fit w₀.
    weights : array_like, optional
        Inverse variances. A zero weight leaves its row out.
    missing : {"raise", "drop"}
        What to do about NaN, null, NaT and masked cells. Infinity is always an error.
    cov : {"classical", "known", "HC0", "HC1", "HC2", "HC3"}, Cluster or HAC
        The estimator of the coefficients' covariance. ``"known"`` takes the weights as the true
        inverse variances.
    method : {"auto", "cholesky", "qr"}
        The factorisation. All are equally accurate; ``"cholesky"`` raises
        `numpy.linalg.LinAlgError` on data that is too ill-conditioned for it.

    Returns
    -------
    Fit
        With `absorb`, an `AbsorbedFit`.

    Warns
    -----
    RankWarning
        If other columns explain a column, whose coefficient is then 0; or if a column is so tiny
        that it may be rounding noise, and y does not plainly depend on it.

    Examples
    --------
    >>> ols([0, 1, 2], [1, 3, 5]).coef
    array([1., 2.])
    """
    first = 1 if intercept or absorb is not None else 0
    source = open_source(X, y, weights, missing, "X", first == 1)
    choice, source = (None, source) if cov == "classical" else covariance_for(cov, source)
    if bounds is not None or constraints is not None:
        if absorb is not None:
            raise ValueError(
                "absorb goes with neither bounds nor constraints; make the keys categorical "
                "columns of X"
            )
        data, schema = rows_or_sums(source, LINEAR[first]), Schema(*source.schema())
        solution, held = solve_constrained(data, schema, LINEAR[first], bounds, constraints, method)
        return linear_fit(schema, solution, held)._with_cov(choice or "classical")
    if absorb is not None:
        rows = in_memory(source, "absorb", "make the keys categorical columns of X")
        return absorbed_fit(rows, absorb, choice or "classical", method)
    solution = source.solve(LINEAR[first], method)
    fit = linear_fit(source.schema(), solution)
    return fit._with_cov(choice) if choice else fit


def linear_fit(schema: tuple[Any, ...], solution: Solution, held: Fields | None = None) -> Fit:
    fit = Fit._of(schema, solution, **held) if held else Fit._of(schema, solution)
    if suspects := (fit._tangent if held else solution).suspects:
        warn_of_tiny([fit.terms[j] for j in suspects])
    return fit
