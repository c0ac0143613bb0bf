"""What the rank rule proposes to a drop-in: its solution of least norm, and how far to trust it."""

from typing import NamedTuple

import numpy as np

from .._data.inputs import as_floats, select
from .._native import (
    LINEAR,
    Observations,
    Relations,
    Rows,
    Solution,
    allowed_harm,
    is_plain,
    is_well_conditioned,
    least_norm,
    shares_of_targets,
    shortest,
)
from .._support.arithmetic import row_norms
from .._support.linalg import pivoted_qr
from .._support.options import Method
from .._support.types import Array, Matrix
from .decomposition import LEAST_ROUNDING

FEW_COLUMNS = 64  # up to which judging them all takes less time than choosing some


class Proposal(NamedTuple):
    x: Matrix  # (n, k), without any intercept
    rss: Array  # k, if no column was dropped
    rank: int
    well_conditioned: bool  # the kept columns are, once centred and scaled
    doubted: bool  # a column was dropped that is more than the inputs' rounding


def propose(solution: Solution, coef: Array, first: int) -> Proposal:
    """From a solved problem and its (p, k) coefficients, of which `first` are an intercept."""
    coef, tiny = _without_suspects(solution, coef)
    x = least_norm(solution, coef, first, tiny)
    return _proposal(solution, x, solution.rank - first, len(tiny))


def _proposal(solution: Solution, x: Array, rank: int, n_tiny: int) -> Proposal:
    rss = solution.rss
    if not solution.deficient:
        with np.errstate(over="ignore"):
            rss = (np.sqrt(rss) / solution.scale[-len(rss) :] / solution.root_scale) ** 2
    doubted = solution.doubted or n_tiny > 0
    return Proposal(x, rss, rank - n_tiny, is_well_conditioned(solution), doubted)


def _without_suspects(solution: Solution, coef: Array) -> tuple[Array, list[int]]:
    """Drop the tiny columns that y does not need, alone or together, and list them.

    As w = R⁻¹Qᵀy, the best fit without them makes the least change in Qᵀy that zeroes theirs.
    """
    p, suspects = len(coef), list(solution.suspects)
    if suspects and solution.n_obs == solution.rank:  # no residual is left to judge by
        sizes = solution.sizes[:p] / solution.scale[:p]
        suspects = [j for j in suspects if sizes[j] > LEAST_ROUNDING * sizes.max()]
    if not suspects:
        return coef, []
    inverse = solution.inverse
    lost = shortest(inverse[:, suspects].T, solution.coef[0].T[suspects])
    rss = np.maximum(solution.rss, (1e-15 * solution.sizes[p:]) ** 2 + np.finfo(float).tiny)
    if lost is None or is_plain(
        np.mean((lost**2).sum(axis=0) / rss) / len(suspects), solution.n_obs - solution.rank, 1
    ):
        return coef, []
    exponents = np.frexp(solution.scale)[1]
    with np.errstate(all="ignore"):  # a coefficient may have overflowed
        change = np.ldexp(np.einsum("ij,ik", inverse, lost), exponents[:p, None] - exponents[p:])
        coef = coef - change
    coef[suspects] = 0
    return coef, suspects


def propose_for(rows: Observations, intercept: bool, method: Method = "auto") -> Proposal:
    """From rows of any shape. With many more columns than rows, no p × p matrix is formed: the rule
    judges as many columns as there are rows, and the rest are fitted to those that it keeps."""
    basis, first, n = LINEAR[intercept], int(intercept), rows.inputs.n_columns
    if n <= max(rows.inputs.n_rows, FEW_COLUMNS):
        solution = rows.solve(basis, method, policy="steadiest")
        return propose(solution, solution.report()[0].copy(), first)
    chosen = _most_independent(rows, intercept)
    narrowed = Observations(select(rows.inputs, chosen), rows.targets, rows.weights, False)
    solution = narrowed.solve(basis, policy="steadiest")
    coef, tiny = _without_suspects(solution, solution.report()[0])
    x, kept = np.zeros((n, coef.shape[1])), np.zeros(n, bool)
    x[chosen], kept[chosen] = coef[first:], solution.kept[first:]
    if r := int(kept.sum()):
        spanning = Observations(
            select(rows.inputs, kept.nonzero()[0]), rows.inputs, rows.weights, False
        )
        spans = spanning.solve(basis, "qr", factor_only=True, policy="literal")
        shares = shares_of_targets(spans)[~kept, first:]
        shares[:, np.isin(kept.nonzero()[0], chosen[np.array(tiny, int) - first])] = 0
        norms, sizes, scale = (v[first + r :] for v in (spans.norms, spans.sizes, spans.scale))
        remainders = np.sqrt(spans.rss)
        allowed = allowed_harm(solution) * (spans.root_scale / solution.root_scale)
        x = Relations(kept, shares, norms, sizes, remainders, scale).least_norm(x, allowed)
    return _proposal(solution, x, r, len(tiny))


def _most_independent(rows: Rows, intercept: bool) -> Matrix:
    """As many columns as there are rows, in their own order, by pivoted QR on their centred parts.
    A column that varies only by rounding comes last, and a constant that stands in for the
    intercept first."""
    columns = as_floats(rows.inputs)
    if rows.weights is not None:
        columns = columns[as_floats(rows.weights)[:, 0] > 0]
    columns /= np.maximum(abs(columns).max(axis=0), np.finfo(float).tiny)
    constants = np.flatnonzero((columns == columns[0]).all(axis=0) & (columns[0] != 0))
    if intercept or len(constants):
        columns -= columns.mean(axis=0)
    columns /= row_norms(columns.T) + 1e11 * np.maximum(rows.inputs.epsilons, 1e-16)
    pivots = pivoted_qr(columns)[1]
    return np.union1d(pivots[: len(columns)], constants[: not intercept])
