"""Wald tests of linear hypotheses about the coefficients."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from .._data.arrays import index_of
from .._native import Solution
from .._support.arithmetic import row_norms
from .._support.linalg import orthonormal, product, solve_square, svd, triangle_of
from .._support.types import Array, Data, PerTarget
from .._support.warnings import listing
from .significance import wald
from .user_terms import user_map

ColumnsOf: TypeAlias = Callable[[str], list[int]]  # the coefficients that a name stands for


class FTest(NamedTuple):
    """The result of a test. With k targets, `statistic` and `pvalue` are arrays of k.

    Attributes
    ----------
    statistic : float or ndarray
        F. Times ``df[0]``, it is Wald's χ².
    df : (int, int or float)
        The degrees of freedom of its numerator and denominator. Under ``cov="known"`` the second
        is infinite.
    pvalue : float or ndarray
        NaN where it would not be valid.
    """

    statistic: PerTarget
    df: tuple[int, float]
    pvalue: PerTarget


def _finite(values: Data, label: str) -> Array:
    try:
        array = np.asarray(values).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise TypeError(f"{label} must be an array of real numbers") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{label} must be finite")
    return array


def _labels(values: Data) -> list[str] | None:
    """The text that labels a frame's columns, or the numbers in a pandas series or a dict."""
    if isinstance(values, Mapping):
        return list(map(str, values))
    labels = getattr(values, "column_names", None) or getattr(values, "columns", index_of(values))
    if labels is None or not all(isinstance(label, str) for label in labels):
        return None
    return list(labels)


def _by_name(given: Data, labels: list[str], p: int, columns_of: ColumnsOf) -> Array:
    """A labelled matrix, with 0 for the terms that it leaves out."""
    cells = np.atleast_2d(_finite(given, "a hypothesis that is not names of terms"))
    matrix = np.zeros((len(cells), p))
    for label, column in zip(labels, cells.T, strict=True):
        matrix[:, columns_of(label)] += column[:, None]
    return matrix


def restrictions(hypothesis: Data, p: int, columns_of: ColumnsOf) -> Array:
    """A matrix with independent rows and p columns, from one or from the names of terms."""
    if isinstance(hypothesis, Mapping):
        raise TypeError(
            "a dict could hold values or a contrast; pass test(names, values) for the one, or a "
            "labelled pandas series for the other"
        )
    if (labels := _labels(hypothesis)) and np.asarray(hypothesis).dtype.kind in "biuf":
        hypothesis = _by_name(hypothesis, labels, p, columns_of)
    if isinstance(hypothesis, str):
        hypothesis = [hypothesis]
    if isinstance(hypothesis, Iterable) and getattr(hypothesis, "ndim", 1) == 1:
        hypothesis = list(hypothesis)
        if all(isinstance(name, str) for name in hypothesis):
            chosen = list(dict.fromkeys(j for name in hypothesis for j in columns_of(name)))
            hypothesis = np.arange(p) == np.array(chosen)[:, None]
    matrix = np.atleast_2d(_finite(hypothesis, "a hypothesis that is not names of terms"))
    if not matrix.size:
        raise ValueError("there is nothing to test; give at least one term, or one row")
    if matrix.ndim != 2 or matrix.shape[1] != p:
        raise ValueError(
            f"the matrix must have a column for each of the {p} terms, not shape {matrix.shape}"
        )
    used = matrix[:, matrix.any(axis=0)]
    if len(used) <= used.shape[1] and used.any(axis=1).all():
        used = used / abs(used).max(axis=0)
        if svd(used / row_norms(used)[:, None], compute_uv=False)[-1] > 1e-13:
            return matrix
    raise ValueError("the rows of the matrix are not independent; remove the redundant ones")


def values_for(values: Data, matrix: Array, terms: Sequence[str], k: int) -> Array:
    """What the matrix's n rows equal for k targets, (n, k). Where each row is one term, values that
    are labelled go by name."""
    n, labels = len(matrix), _labels(values) if np.ndim(values) < 2 else None
    if labels and np.count_nonzero(matrix) == n:
        tested = [terms[j] for j in matrix.nonzero()[1].tolist()]
        if sorted(labels) != sorted(tested):
            raise ValueError(f"values name {listing(labels)}, but the test is of {listing(tested)}")
        values = [values[name] for name in tested]
    array = _finite(values, "values")
    if array.shape not in ((), (n,), (n, k)):
        raise ValueError(
            f"values must be a number, or one for each of the {n} restrictions, "
            f"not shape {array.shape}"
        )
    return np.broadcast_to(array[:, None] if array.ndim == 1 else array, (n, k))


def wald_statistic(
    tangent: Solution, root: Array, deviation: Array, matrix: Array, values: Array
) -> Array:
    """For each target, the F of matrix · coef = values.

    Plain powers of a timestamp are nearly parallel, and their covariance has no digits to invert.
    So the restrictions are restated as orthonormal ones on Z's own coefficients.
    """
    (rows, units), p = user_map(tangent), tangent.p
    terms = np.flatnonzero(matrix.any(axis=0))
    if not (np.isfinite(root).all() and np.isfinite(units[terms]).all()):
        return np.full(len(root), np.nan)
    on_z = product(matrix[:, terms] * units[terms], rows[terms])
    used = np.flatnonzero(on_z.any(axis=0) & tangent.kept)
    norms = tangent.norms[used]
    axes, triangle = orthonormal((on_z[:, used] / norms).T)
    axes = axes.T * norms
    wanted = values / tangent.target_unit
    if tangent.basis.intercept:
        wanted = wanted - matrix[:, :1] * tangent.shift[p:]
    gaps = product(axes, tangent.coef[0][:, used].T) - solve_square(triangle.T, wanted)
    # In units of their classical standard errors, a singular covariance can be told.
    classical = triangle_of(product(tangent.inverse[:, used], axes.T)).T
    spread = solve_square(classical, product(axes, root[:, used]))
    return wald(solve_square(classical, gaps), spread, p, len(matrix), deviation)
