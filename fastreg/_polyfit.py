"""`polyfit`, a drop-in for NumPy's."""

import math
from typing import Any, Literal

import numpy as np
from numpy.linalg import LinAlgError

from ._arrays import Array, Data, index_of, refuse_lazy
from ._inputs import as_columns, as_floats, observe
from ._lstsq import lstsq
from ._minimum_norm import underdetermined
from ._native.basis import Basis
from ._native.columns import Rows, check_aligned
from ._native.dropin import spectrum
from ._native.recurrence import domain_of, powers_lose_fit, vandermonde_factor
from ._native.rowwise import survey
from ._native.solver import Solution
from ._polynomial import solve_polynomial
from ._recurrence import check_degree
from ._warnings import warn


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
        Shape (m,) or (m, k).
    deg : int
        The degree.
    rcond : float, optional
        Drop singular values of the column-scaled Vandermonde matrix below this fraction of the
        largest, as NumPy does. By default only too few distinct x lower the rank.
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
    if not (type(x) is type(y) is np.ndarray):
        for label, values in (("x", x), ("y", y)):
            refuse_lazy(values, label)
        x, y = (values if hasattr(values, "shape") else np.asanyarray(values) for values in (x, y))
    _check_shapes(x.shape, y.shape, None if w is None else np.shape(w))
    if _kind(x) == "c" or _kind(y) == "c":
        coef, rss, rank, singular, root = _complex(x, y, degree, rcond, w, cov and not full)
    else:
        weights, unit = (None, 1.0) if w is None else _squared(w)
        if w is not None:
            check_aligned(("x", index_of(x)), ("y", index_of(y)), ("w", index_of(w)))
        rows = observe(x, y, weights, "raise", "x")
        domain = domain_of(rows)
        basis, solution = solve_polynomial(rows, domain, degree, True)
        rising, rank = solution.report(basis, len(y.shape) == 1)[0], solution.rank
        if full or rcond is not None or solution.deficient:
            rising, rank, singular = _in_powers(basis, solution, rising, rcond)
        if full or cov:
            unit /= solution.root_scale
            rss = solution.rss * (unit / solution.scale[degree + 1 :]) ** 2
        if cov and not full:
            expansion, exponents = basis.expansion()
            root = (
                np.ldexp(np.einsum("ik,jk", expansion, solution.inverse), exponents[:, None])[::-1]
                / unit
            )
        if not full and rank > degree and powers_lose_fit(solution, domain, rising):
            warn(
                "plain powers of this x cannot reproduce the fit once they are rounded; use "
                "fastreg.polynomial, whose predict stays accurate"
            )
        coef = rising[::-1].copy()

    m = x.shape[0]
    if full:
        epsilon = np.finfo(x.dtype if _kind(x) in ("f", "c") else float).eps
        rss = rss if degree < rank < m else rss[:0]
        return coef, rss, np.int32(rank), singular, m * epsilon if rcond is None else rcond
    if rank <= degree:
        warn(f"Polyfit may be poorly conditioned: x determines {rank} of {degree + 1} terms")
    if not cov:
        return coef
    if cov != "unscaled" and m <= degree + 1:
        raise ValueError(
            "the number of data points must exceed order to scale the covariance matrix"
        )
    if rank <= degree:
        raise LinAlgError("Singular matrix: a rank-deficient fit has no covariance; lower deg")
    covariance = np.einsum("ik,jk", root, root)
    factor = 1.0 if cov == "unscaled" else rss / (m - degree - 1)
    return coef, (covariance if coef.ndim == 1 else covariance[..., None]) * factor


def _kind(values: Data) -> str:
    return getattr(getattr(values, "dtype", None), "kind", "")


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


def _in_powers(
    basis: Basis, solution: Solution, rising: Array, rcond: float | None
) -> tuple[Array, int, Array]:
    """NumPy's rank, singular values and truncation, from the factor of its scaled Vandermonde."""
    factor, lengths = vandermonde_factor(basis, solution)
    p, singular = len(factor), spectrum(factor.copy())[: solution.n_obs]
    if not solution.deficient and (rcond is None or singular[-1] > rcond * singular[0]):
        return rising, p, singular
    kept = solution.kept
    effects = (
        solution.effects + np.outer(solution.factor[:, 0], solution.shift[p:])
    ) / solution.scale[p:]
    if rcond is None:
        scaled, rank = underdetermined(factor[kept], effects[kept]), solution.rank
    else:
        scaled, _, found, _ = lstsq(factor[kept], effects[kept], rcond)
        rank = int(found)
    return (scaled / lengths[:, None]).reshape(rising.shape), rank, singular


def _complex(x: Data, y: Data, degree: int, rcond: float | None, w: Data, cov: object) -> Any:
    """Complex x has no real interval to map, so this is the one place with a Vandermonde matrix."""
    for label, values in (("x", x), ("y", y), ("w", w)):
        if np.ma.is_masked(values) or (values is not None and not np.isfinite(values).all()):
            raise ValueError(f"{label} has a NaN, infinite or masked cell; drop that row")
    root_weight = np.ones(len(x)) if w is None else np.asarray(w)
    matrix = np.vander(np.asarray(x) + 0.0, degree + 1) * root_weight[:, None]
    norms = np.sqrt((matrix * matrix).sum(axis=0))  # not conjugated, as in NumPy
    norms[norms == 0] = 1
    matrix /= norms
    scaled, rss, rank, singular = lstsq(matrix, (np.asarray(y).T * root_weight).T, rcond)
    root = (
        np.linalg.inv(matrix.T @ matrix) @ matrix.T / norms[:, None]
        if cov and rank > degree
        else None
    )
    return (scaled.T / norms).T, rss, rank, singular, root
