"""`polyfit`, a drop-in for NumPy's."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.linalg import LinAlgError

from .._bases.polynomials import check_degree, solve_polynomial
from .._data.arrays import index_of, refuse_lazy
from .._data.inputs import as_columns, as_floats, observe
from .._data.positional import check_order
from .._native import (
    EXACT,
    Domain,
    Rows,
    Solution,
    is_preferred,
    rounding_of_powers,
    singular_values,
    survey,
    vandermonde_factor,
)
from .._support.arithmetic import EPSILON
from .._support.linalg import inverse_of, product
from .._support.types import Array, Data, Matrix
from .._support.warnings import warn, why_aliased
from .contract import HARMLESS_ROUNDING, TALL, Answer, Problem, has_a_clear_rank
from .gaps import refuse_non_finite, split_gaps
from .lstsq import lstsq
from .proposal import Proposal

POINTER = "use fastreg.polynomial, whose predict stays accurate"
_NO_RSS = np.empty(0)


@dataclass(slots=True)
class _Powers:
    """A fit in plain powers, highest first."""

    coef: Matrix
    rss: Array  # if `full` or `cov`
    rank: int
    singular: Array | None  # of the Vandermonde matrix with unit columns, if `full`
    root: Matrix | None  # F with FFᵀ the unscaled covariance, if that was asked for and exists
    trouble: str | None  # to warn of


class _Truncated(NamedTuple):
    """NumPy's problem and answer, for powers that were divided by lengths · 2^exponents."""

    problem: Problem
    answer: Answer
    lengths: Array
    exponents: Matrix


@overload
def polyfit(
    x: Data,
    y: Data,
    deg: int,
    rcond: float | None = None,
    full: Literal[False] = False,
    w: Data = None,
    cov: Literal[False] = False,
) -> Matrix: ...
@overload
def polyfit(
    x: Data,
    y: Data,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Data = None,
    cov: bool | Literal["unscaled"] = False,
) -> tuple[Any, ...]: ...
def polyfit(
    x: Data,
    y: Data,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Data = None,
    cov: bool | Literal["unscaled"] = False,
) -> Any:
    """Fit a polynomial and return its coefficients, highest power first, as `numpy.polyfit` does.

    Parameters
    ----------
    x : array_like
        Shape (m,).
    y : array_like
        Shape (m,) or (m, k). With two dimensions, a NaN makes only that target's results NaN.
    deg : int
        The degree.
    rcond : float, optional
        Drop singular values of the column-scaled Vandermonde matrix below this fraction of the
        largest, as NumPy does. By default they are dropped only where plain powers could not
        otherwise fit as well as NumPy's do.
    full : bool
        Also return the RSS, the rank, those singular values and `rcond`.
    w : array_like, optional
        Weights of the unsquared residuals: 1/σ, not 1/σ².
    cov : bool or "unscaled"
        Also return the coefficients' covariance.

    Returns
    -------
    ndarray or tuple

    Warns
    -----
    RankWarning
        If the rank is deficient, or if plain powers cannot reproduce the fit; unless `full`.
    """
    degree = check_degree(int(deg), "deg")
    if not (type(x) is type(y) is np.ndarray and (w is None or type(w) is np.ndarray)):
        check_order(x=x, y=y, w=w)
        x, y, w = (_by_position(*pair) for pair in ((x, "x"), (y, "y"), (w, "w")))
    _check_shapes(x.shape, y.shape, None if w is None else w.shape)
    fitter = _complex if _kind(x) == "c" or _kind(y) == "c" else _real
    try:
        fit = fitter(x, y, w, degree, rcond, full, cov)
    except ValueError:
        if y.shape[1:] == (0,):  # no targets
            fit = fitter(x, np.zeros((len(y), 1)), w, degree, rcond, full, cov)
            fit = replace(fit, coef=fit.coef[:, :0], rss=fit.rss[:0])
        elif not np.ma.is_masked(y) and (split := split_gaps(np.asarray(y))):
            fit = fitter(x, split[0], w, degree, rcond, full, cov)
            fit = replace(fit, coef=split[1](fit.coef), rss=split[1](fit.rss))
        else:
            raise

    m = x.shape[0]
    if full:
        rss = fit.rss if degree < fit.rank < m else fit.rss[:0]
        return fit.coef, rss, np.intc(fit.rank), fit.singular, _cutoff(x, rcond)
    if fit.trouble:
        warn(fit.trouble)
    if not cov:
        return fit.coef
    if cov != "unscaled" and m <= degree + 1:
        raise ValueError(
            "the number of data points must exceed order to scale the covariance matrix"
        )
    if fit.root is None:
        raise LinAlgError("Singular matrix: a rank-deficient fit has no covariance; lower deg")
    covariance = np.einsum("ik,jk", fit.root, fit.root)
    factor = 1.0 if cov == "unscaled" else fit.rss / (m - degree - 1)
    return fit.coef, (covariance if fit.coef.ndim == 1 else covariance[..., None]) * factor


def _by_position(values: Data, label: str) -> Data:
    """An argument that has a shape and no index. Categories stand for their values."""
    refuse_lazy(values, label)
    if values is None or (index_of(values) is None and hasattr(values, "shape")):
        return values
    if index_of(values) is None or "category" in map(str, np.ravel(values.dtypes)):
        return np.asanyarray(values)
    return values.reset_index(drop=True)


def _cutoff(x: Data, rcond: float | None) -> Any:
    """NumPy's."""
    if rcond is not None:
        return rcond
    return x.shape[0] * np.finfo(x.dtype if _kind(x) in ("f", "c") else float).eps


def _kind(values: Data) -> str:
    try:
        return values.dtype.kind
    except AttributeError:  # a frame, or a series that is not NumPy's
        return ""


def _check_shapes(x: tuple[int, ...], y: tuple[int, ...], w: tuple[int, ...] | None) -> None:
    if len(x) != 1 or not x[0]:
        raise TypeError(f"expected a non-empty 1D vector for x, not shape {x}")
    if not 1 <= len(y) <= 2 or y[0] != x[0]:
        raise TypeError(f"expected a 1D or 2D array of the same length as x for y, not shape {y}")
    if w is not None and w != x:
        raise TypeError(f"expected a 1D array of the same length as x for w, not shape {w}")


def _squared(w: Data) -> tuple[Array, float]:
    """(w / unit)² and the unit, a power of two that keeps the squares in range."""
    columns = as_columns(w, "w")
    _, low, high = survey(Rows(columns, None, None, False))
    unit = math.ldexp(0.5, math.frexp(max(-low[0], high[0], 1e-300))[1])
    weights = as_floats(columns, 0, unit)[:, 0]
    return np.square(weights, out=weights), unit


def _real(
    x: Data, y: Data, w: Data, degree: int, rcond: float | None, full: bool, cov: object
) -> _Powers:
    weights, unit = (None, 1.0) if w is None else _squared(w)
    rows = observe(x, y, weights, "raise", "x")
    domain = rows.domain()
    solution = solve_polynomial(rows.solve, domain, degree, True)
    rising = solution.report(len(y.shape) == 1)[0]
    harm, loss = rounding_of_powers(solution, domain.low, domain.high, rising)
    unit /= solution.root_scale
    rss = _NO_RSS
    if full or cov:
        with np.errstate(over="ignore"):
            rss = solution.rss * (unit / solution.scale[degree + 1 :]) ** 2
    trouble = None
    if not loss <= 1e-6:
        trouble = (
            f"plain powers of this x cannot reproduce the fit once they are rounded; {POINTER}"
        )
    root = None
    if cov and not (full or solution.deficient):
        root = solution.to_user(solution.inverse.T[None], by_target=False)[0, ::-1] / unit
    fit = _Powers(rising[::-1].copy(), rss, solution.rank, None, root, trouble)

    is_safe = rcond is None and harm <= HARMLESS_ROUNDING and not solution.deficient
    if is_safe and not full:
        return fit
    cutoff, (factor, lengths) = _cutoff(x, rcond), vandermonde_factor(solution)
    if not solution.deficient:
        singular = singular_values(factor)
        if is_safe or singular[-1] > cutoff * singular[0]:  # NumPy keeps all too
            return replace(fit, singular=singular)
    # The powers of skewed x cancel as they are built from the factor.
    numpys = (
        None if solution.basis.needs_extended else _from_factor(solution, factor, lengths, cutoff)
    )
    numpys = numpys or _from_rows(rows, w, domain, degree + 1, cutoff)
    return _settled(fit, numpys, solution, rcond is not None, min(x.shape[0], degree + 1))


def _from_factor(
    solution: Solution, factor: Array, lengths: Array, cutoff: float
) -> _Truncated | None:
    """The factor stands in for NumPy's matrix, unless rounding would decide the rank."""
    p, dropped = len(factor), solution.remainders.max() / solution.norms[0]
    if solution.n_obs <= TALL * p or dropped > EXACT or not 1e-300 < lengths[-1] < 1e300:
        return None
    a, b = np.vstack([factor[:, ::-1], np.zeros(p)]), solution.augmented(shifted=False)[:, p:]
    problem = Problem(a, b / solution.scale[p:], solution.n_obs)
    answer = problem.truncated(cutoff)
    if not has_a_clear_rank(answer, cutoff, solution.n_obs, dropped):
        return None
    return _Truncated(problem, answer, lengths[::-1, None], np.zeros((p, 1), int))


def _from_rows(rows: Rows, w: Data, domain: Domain, p: int, cutoff: float) -> _Truncated:
    exponent = math.frexp(max(-domain.low[0], domain.high[0]))[1] - 1  # so that no power overflows
    roots = np.ones(rows.inputs.n_rows) if w is None else as_floats(as_columns(w, "w"))[:, 0]
    x, y = as_floats(rows.inputs, 0, 2.0**exponent)[:, 0], as_floats(rows.targets)
    roots, x, y = roots[roots != 0], x[roots != 0], y[roots != 0]
    problem, lengths = _vandermonde(x / 2, y, np.ldexp(roots, -math.frexp(abs(roots).max())[1]), p)
    exponents = (exponent + 1) * np.arange(p)[::-1, None]
    return _Truncated(problem, problem.truncated(cutoff), lengths, exponents)


def _settled(
    fit: _Powers, numpys: _Truncated, solution: Solution, explicit: bool, n_singular: int
) -> _Powers:
    """Choose between the exact fit and NumPy's truncated one."""
    problem, answer, lengths, exponents = numpys
    p, singular = len(fit.coef), np.zeros(n_singular)  # rows of zero weight give NumPy zeros
    singular[: len(answer.singular)] = answer.singular
    if not explicit:
        with np.errstate(all="ignore"):
            scaled = np.ldexp(fit.coef.reshape(p, -1), exponents) * lengths
        ours = Proposal(scaled, fit.rss, fit.rank, fit.rank == p, solution.doubted)
        if is_preferred(ours, answer, problem, EPSILON):
            trouble = _too_few(solution, fit.rank, p) or fit.trouble
            return replace(fit, singular=singular, trouble=trouble)
    coef = np.ldexp(answer.x / lengths, -exponents).reshape(fit.coef.shape)
    trouble = _too_few(solution, answer.rank, p)
    if answer.rank < p == fit.rank and not explicit:
        trouble = (
            f"Polyfit may be poorly conditioned: plain powers of this x hold only {answer.rank} of "
            f"{p} terms once they are rounded; {POINTER}"
        )
    return _Powers(coef, fit.rss, answer.rank, singular, fit.root, trouble)


def _too_few(solution: Solution | None, rank: int, p: int) -> str | None:
    if rank == p:
        return None
    cause = why_aliased(
        solution.tally["root_range"] if solution else (1, 1), "x determines no more"
    )
    return f"Polyfit may be poorly conditioned: {rank} of {p} terms are fitted, because {cause}"


def _vandermonde(x: Matrix, y: Matrix, roots: Matrix, p: int) -> tuple[Problem, Matrix]:
    """NumPy's weighted problem with unit columns, and the lengths that they had, as a column."""
    matrix = np.vander(x, p) * roots[:, None]
    lengths = np.sqrt((matrix * matrix).sum(axis=0))  # not conjugated, as in NumPy
    lengths[lengths == 0] = 1
    matrix /= lengths
    return Problem(matrix, y * roots[:, None], len(x)), lengths[:, None]


def _complex(
    x: Data, y: Data, w: Data, degree: int, rcond: float | None, full: bool, cov: object
) -> _Powers:
    """Complex x has no real interval to map, so `lstsq` solves NumPy's own problem."""
    refuse_non_finite(
        x=np.asanyarray(x), y=np.asanyarray(y), w=np.asanyarray(1 if w is None else w)
    )
    roots, y, p = np.ones(len(x)) if w is None else np.asarray(w), np.asarray(y), degree + 1
    problem, lengths = _vandermonde(np.asarray(x) + 0.0, y.reshape(len(y), -1), roots, p)
    matrix, root = problem.a, None
    scaled, rss, rank, singular = lstsq(matrix, problem.b, rcond)
    if cov and not full and rank == p:
        root = product(inverse_of(product(matrix.T, matrix)), matrix.T) / lengths
    coef = (scaled / lengths).reshape(p, *y.shape[1:])
    return _Powers(coef, rss, int(rank), singular, root, _too_few(None, int(rank), p))
