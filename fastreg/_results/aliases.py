"""Where a rank-deficient fit can predict."""

import numpy as np

from .._native import ERROR_BOUNDS, Columns, Solution, leverage, terms_at
from .._support.arithmetic import row_norms
from .._support.types import Matrix

_, _, EXTENDED_ERROR = ERROR_BOUNDS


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
    gaps = terms_at(inputs, basis, solution.scale[:p], solution.shift[:p], relations)
    lightest, heaviest = np.multiply(solution.tally["root_range"], solution.root_scale)
    small = 1e-5 * solution.norms[:p][aliased] / solution.n_obs**0.5
    with np.errstate(all="ignore"):
        allowed = 8 * np.sqrt(leverage(solution, inputs))[:, None] * np.maximum(noise, remainders)
        allowed += np.clip(small / heaviest, 2 * remainders / heaviest, 2 * remainders / lightest)
    return (abs(gaps) > allowed).any(axis=1)
