"""Ridge regression on the factor of its terms."""

import numpy as np

from .._native import (
    ERROR_BOUNDS,
    LINEAR,
    Coefficients,
    Observations,
    Solution,
    StoredGram,
    exact_slacks,
    least_norm,
    norms,
    path_errors,
)
from .._sources import Source
from .._support.linalg import product, svd
from .._support.options import Method
from .._support.types import Array
from .._support.warnings import warn

_, TOLERANCE, EXTENDED_ERROR = ERROR_BOUNDS
ROUNDING = 2e-15  # of a float64 Gram entry, or of a row's products with the factor's inverse
MOST_FACTOR_ERROR = 1e-10  # of a leverage, which leaves room to divide by 1 − h
SURE_SLACK = 1e-6  # the bound on its error is far too wide for nearly aliased columns


def warn_of_lost_penalty(alpha: float) -> None:
    warn(
        f"alpha={alpha:g} is lost in rounding beside the squares of X, so the fit leaves out the "
        "directions that are under that rounding; standardise the columns or raise alpha"
    )


def solve_primal(
    source: Source | StoredGram, intercept: bool, alpha: float, method: Method = "auto"
) -> Solution:
    return source.solve(LINEAR[intercept], method, policy="steadiest", alpha=alpha)


def _shortest_coef(solution: Solution) -> Array:
    """Of a deficient solution, in Z's units: the slopes of least norm, through the means."""
    p, first, scale = solution.p, int(solution.basis.intercept), solution.scale
    coef, slopes = solution.coef, least_norm(solution, solution.report()[0], first).T
    powers = np.frexp(scale)[1]
    moves = np.ldexp(slopes, powers[p:, None] - powers[first:p]) - coef[0, :, first:]
    coef[0, :, first:] += moves
    coef[1, :, first:] *= moves == 0
    if first:
        sums = solution.factor[0]
        coef[0, :, 0] -= np.einsum("tj,j", moves, sums[1:] / sums[0])
    return coef


def estimates_of(solution: Solution, alpha: float) -> tuple[Coefficients, float]:
    """What a fit keeps of it; and the hat matrix's trace, which is that of I − (G + Λ)⁻¹Λ."""
    fields = {name: getattr(solution, name) for name in Coefficients.FIELDS} | solution.tally
    if solution.deficient:
        if alpha:
            warn_of_lost_penalty(alpha)
        fields["coef"] = _shortest_coef(solution)
    edf = solution.rank - (solution.penalties * solution.variances).sum()
    return Coefficients.of(solution.basis, fields), max(float(edf), 0.0)


def inverse_trace(solution: Solution) -> float:
    """About κ²."""
    return float((solution.variances * solution.norms[: solution.p] ** 2).sum())


class Primal:
    def __init__(self, rows: Observations, intercept: bool) -> None:
        self.rows, self.intercept = rows, intercept

    def solve(self, alpha: float) -> tuple[Coefficients, float]:
        return estimates_of(solve_primal(self.rows, self.intercept, alpha), alpha)

    def held_out(self, alpha: float) -> tuple[Array, Array]:
        """Each row's √weight, in some unit, and its leave-one-out residuals: 0 if it does not
        count, and NaN if its leverage is too near 1."""
        solution = solve_primal(self.rows, self.intercept, alpha, "qr")
        roots, slacks, residuals = exact_slacks(solution, self.rows)
        least = min(EXTENDED_ERROR * inverse_trace(solution) / TOLERANCE, SURE_SLACK)
        if solution.deficient:  # a row may be all that an alias's rounding rests on
            least = SURE_SLACK
        divisors = np.where(slacks > least, slacks, np.nan) * np.where(roots, roots, 1)
        return roots, residuals / divisors[:, None] * solution.target_unit

    def quick_errors(self, alphas: Array) -> Array | None:
        """The root mean squares of those residuals for rising alphas, from one float64 pass; or
        None if that would miss the tolerance.

        Let R be the first alpha's factor, and R⁻ᵀΛR⁻¹ = alpha·U·diag(s²)·Uᵀ. Raising alpha by d
        shrinks the fit along each column of Z·R⁻¹·U by 1 / (1 + d·s²).
        """
        solution = solve_primal(self.rows, self.intercept, alphas[0])
        if not solution.extended and ROUNDING * inverse_trace(solution) > MOST_FACTOR_ERROR:
            solution = solve_primal(self.rows, self.intercept, alphas[0], "qr")
        p, trace = solution.p, inverse_trace(solution)
        with np.errstate(all="ignore"):
            penalised = solution.inverse * (solution.scale[:p] * solution.root_scale)
            penalised[:, : self.intercept] = 0
            if solution.deficient or not np.isfinite(penalised).all():
                return None
            directions, singular, _ = svd(penalised)
            singular[p - self.intercept :] = 0
            stretches = np.sqrt(alphas - alphas[0])[:, None] * singular
            reach = solution.norms[p:] + norms((solution.coef[0] * solution.norms[:p]).T)
            cancelled = np.max(reach / np.sqrt(solution.rss), where=reach > 0, initial=1)
            error = ROUNDING * (
                (trace**0.5 if solution.extended else trace) + cancelled + stretches.max()
            )
            if not error < TOLERANCE:
                return None
            squares, weight = path_errors(
                solution,
                self.rows,
                product(directions.T, solution.inverse),
                1 / (1 + stretches**2),
                product(directions.T, product(solution.factor, solution.coef[0].T)),
                error / TOLERANCE,
            )
            return np.sqrt(squares / weight) * solution.target_unit if weight > 0 else None
