"""Where a rank-deficient fit can predict."""

import numpy as np

from .._data.inputs import cells_at
from .._native import ERROR_BOUNDS, Columns, Solution, leverage, terms_at
from .._support.arithmetic import row_norms
from .._support.types import Array, Matrix

_, _, EXTENDED_ERROR = ERROR_BOUNDS
CELLS_AT_ONCE = 2**22  # rows times relations: sparse rows can have thousands of aliased columns
LEAST_RELATIONS = 8  # for each pass over the rows, so that reading them is not most of the work


def breaks_aliases(solution: Solution, inputs: Columns) -> Matrix:
    """The rows where an aliased column is not the fitted combination of the others.

    A relation holds to its noise over the fitted rows, and so to noise · √leverage at any.
    One fitted row may also hold the whole of its remainder, and a light one far more, which is
    let pass while it is small beside the column.
    """
    basis, p, aliased, relations = solution.basis, solution.p, ~solution.kept, solution.relations
    # The new rows may be coarser than the fitted ones.
    mapped, raw = np.split(inputs.epsilons, [len(basis.input_scale)])
    rounding = np.append(np.full(p - len(raw), mapped.max(initial=0)), raw) * solution.sizes[:p]
    noise = np.sqrt(((relations * np.maximum(solution.noise, rounding)) ** 2).sum(axis=1))
    # The double-double Gram matrix cannot tell a smaller remainder from none.
    unresolved = np.sqrt(EXTENDED_ERROR) * row_norms(relations * solution.norms[:p])
    remainders = np.maximum(solution.remainders[aliased], unresolved)
    if inputs.effects is not None:  # a row's own effects may hold all of its leverage
        remainders = np.maximum(remainders, noise)
    lightest, heaviest = np.multiply(solution.tally["root_range"], solution.root_scale)
    small = 1e-5 * solution.norms[:p][aliased] / solution.n_obs**0.5
    with np.errstate(all="ignore"):
        least = np.clip(small / heaviest, 2 * remainders / heaviest, 2 * remainders / lightest)

    def exceeds(rows: Columns, reach: Array | float) -> Matrix:
        broken = np.zeros(rows.n_rows, bool)
        step = max(CELLS_AT_ONCE // (rows.n_rows or 1), LEAST_RELATIONS)
        for start in range(0, len(relations), step):
            some = slice(start, start + step)
            gaps = terms_at(rows, basis, solution.scale[:p], solution.shift[:p], relations[some])
            with np.errstate(all="ignore"):
                allowed = least[some] + reach * np.maximum(noise, remainders)[some]
            broken |= (abs(gaps) > allowed).any(axis=1)
        return broken

    # A leverage costs O(p²), so it is found only for the rows that fail without it.
    broken = exceeds(inputs, 0)
    if len(doubtful := np.flatnonzero(broken)):
        few = inputs if broken.all() else cells_at(inputs, doubtful)
        broken[doubtful] = exceeds(few, 8 * np.sqrt(leverage(solution, few))[:, None])
    return broken
