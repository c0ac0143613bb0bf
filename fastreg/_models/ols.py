"""Multiple linear regression."""

from .._data.arrays import LazyInput
from .._data.inputs import observe
from .._native.rows.basis import LINEAR
from .._native.solve.solver import solve
from .._results.fit import Fit
from .._results.inference import check_cov
from .._support.types import Data


def ols(
    X: Data,
    y: Data,
    *,
    intercept: bool = True,
    weights: Data = None,
    missing: str = "raise",
    cov: str = "classical",
    method: str = "auto",
) -> Fit:
    """Fit y = w₀ + w₁x₁ + … + wₙxₙ by least squares.

    Parameters
    ----------
    X : array_like or frame
        Shape (m, n), or (m,) for one column. It is read in place and never changed. It may be
        a Dask array or frame.
    y : array_like, series or frame
        Shape (m,), or (m, k) for k targets on one factorisation.
    intercept : bool
        Whether to fit w₀.
    weights : array_like, optional
        Inverse variances. A zero weight leaves its row out.
    missing : {"raise", "drop"}
        What to do about NaN, null, NaT and masked cells. Infinity is always an error.
    cov : {"classical", "HC0", "HC1", "HC2", "HC3"}
        The estimator of the coefficients' covariance.
    method : {"auto", "cholesky", "qr"}
        The factorisation. All are equally accurate; ``"cholesky"`` raises
        `numpy.linalg.LinAlgError` on data that is too ill-conditioned for it.

    Returns
    -------
    Fit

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
    if cov != "classical":
        check_cov(cov)
    try:
        rows = observe(X, y, weights, missing)
    except LazyInput:
        from .._sources.dask import fit_lazily

        return fit_lazily(
            X, y, weights, missing=missing, cov=cov, intercept=intercept, method=method
        )
    basis = LINEAR[1 if intercept else 0]
    solution = solve(rows, basis, method)
    fit = Fit._of(rows.schema(), basis, solution)
    if suspects := solution.suspects:
        fit._warn_of_suspects(suspects)
    return fit if cov == "classical" else fit._with_cov(rows, cov)
