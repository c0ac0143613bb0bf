"""`lstsq`, a drop-in for NumPy's."""

import numpy as np
from numpy.linalg import LinAlgError

from .._data.arrays import as_array, index_of, refuse_lazy
from .._data.positional import check_order
from .._native import (
    LINEAR,
    MAX_COLUMNS,
    Columns,
    Observations,
    check_cells,
    is_preferred,
    least_norm,
    needs_no_comparison,
    solve_by_svd,
    solve_tall,
    stands_alone,
)
from .._support.arithmetic import EPSILON
from .._support.linalg import product
from .._support.types import Data, Matrix
from .contract import (
    FEW_CELLS,
    SINGLE_EPSILON,
    TALL,
    Answer,
    Problem,
    answer_from_factor,
    clear_share,
    original_answer,
)
from .decomposition import Decomposition, svd_rounding
from .gaps import refuse_non_finite, split_gaps
from .proposal import Proposal, propose, propose_for
from .shortcuts import at_full_rank, at_numpys_rank, keeps_every_column
from .tall_complex import by_normal_equations, gram_of_blocks

SINGLE_KINDS = frozenset(("ff", "fF", "Ff", "FF"))
FLOAT64 = np.dtype(np.float64)
PLAIN_KINDS = frozenset("?bBhHiIlLqQfdFD")
_RANKS = tuple(np.arange(256, dtype=np.intc))  # making a NumPy scalar takes 0.2 µs
GRADED = 1e-3  # a ratio of singular values, under which columns may differ widely in size
FEW_COLUMNS = 64  # under this, even the ladder's double-double factor costs less than an SVD
MANY_COLUMNS = 128  # from here, Cholesky saves a stout matrix less than its failure costs
LITTLE_WORK = 25_000  # m·n·min(m, n), up to which one call of LAPACK's SVD beats several of QR
SLENDER = 100, 50_000  # rows a column, and cells, from which double-double sums beat complex QR

Result = tuple[Matrix, Matrix, int, Matrix]


def lstsq(a: Data, b: Data, rcond: float | None = None) -> tuple[Matrix, Matrix, np.intc, Matrix]:
    """Return the least-squares solution of ``a @ x = b``, as `numpy.linalg.lstsq` does.

    Parameters
    ----------
    a : array_like
        Shape (m, n), real or complex.
    b : array_like
        Shape (m,) or (m, k).
    rcond : float, optional
        Singular values up to `rcond` times the largest count as zero, as in NumPy. By default the
        answer never fits materially worse than NumPy's, and departs from it where units or
        offsets have misled NumPy.

    Returns
    -------
    x : ndarray
        The solution; the one of least norm if there are many.
    residuals : ndarray
        Each target's sum of squared residuals; empty if rank < n or m ≤ n.
    rank : int
    s : ndarray
        The singular values of `a`.

    Raises
    ------
    LinAlgError
        For mismatched shapes, and for NaN, infinite or masked cells. In a 2-D `b`, a NaN only
        makes that target's results NaN.
    """
    if type(a) is type(b) is np.ndarray and a.dtype is b.dtype is FLOAT64:
        matrix, rhs, kinds = a, b, "dd"
    else:
        if type(a) is not np.ndarray:
            check_order(a=a, b=b)
        matrix, rhs = _operand(a, "a"), _operand(b, "b")
        kinds = matrix.dtype.char + rhs.dtype.char
    if matrix.ndim != 2 or not 1 <= rhs.ndim <= 2:
        wrong = rhs if matrix.ndim == 2 else matrix
        raise LinAlgError(f"{wrong.ndim}-dimensional array given. Array must be two-dimensional")
    m, n = matrix.shape
    if len(rhs) != m:
        raise LinAlgError(f"Incompatible dimensions: a has {m} rows but b has {len(rhs)}")

    if m < n or "D" in kinds or "F" in kinds:
        check_cells(m * n)
    single = kinds in SINGLE_KINDS
    cutoff = EPSILON * (m if m > n else n) if rcond is None else rcond
    cutoff = cutoff if 0 < cutoff < 1 else EPSILON / 2  # as LAPACK reads it
    try:
        if not (matrix.size and rhs.size):
            x, rss, rank, s = _empty(matrix, rhs, rcond)
        else:
            route = _complex if "D" in kinds or "F" in kinds else _real
            x, rss, rank, s = route(matrix, rhs, cutoff, rcond is not None, single)
    except ValueError:
        if not (split := split_gaps(rhs)):
            refuse_non_finite(a=matrix, b=rhs)
            raise
        x, rss, found, s = lstsq(matrix, split[0], rcond)
        x, rss, rank = split[1](x), split[1](rss), int(found)
    if rank < n or m <= n:
        rss = rss[:0]
    if single:
        x, rss, s = _as_single(x), rss.astype(np.float32), s.astype(np.float32)
    if type(b) is not np.ndarray and isinstance(b, np.matrix):
        x, rss = b.__array_wrap__(x), b.__array_wrap__(rss)
    return x, rss, _RANKS[rank] if rank < 256 else np.intc(rank), s


def _operand(values: Data, label: str) -> Matrix:
    if type(values) is np.ndarray and values.dtype.char in PLAIN_KINDS:
        return values
    refuse_lazy(values, label)
    if np.ma.is_masked(values):
        refuse_non_finite(**{label: values})
    if index_of(values) is not None and values.ndim == 2:  # bool beside float would make objects
        types = set(values.dtypes)
        if types and all(isinstance(t, np.dtype) and t.kind in "biufc" for t in types):
            values = values.to_numpy(np.result_type(*types))
    array = values if type(values) is np.ndarray else None
    if array is None or array.dtype.kind not in "biufc":
        is_complex = np.iscomplexobj(values)
        array, mask, _ = (np.asarray(values), None, None) if is_complex else as_array(values, label)
        if mask is not None:
            return _operand(np.ma.masked_array(array, mask), label)
    if array.dtype.char in "egGmM":
        raise TypeError(f"array type {array.dtype.name} is unsupported in linalg")
    return array


def _as_single(x: Matrix) -> Matrix:
    return x.astype(np.complex64 if x.dtype.kind == "c" else np.float32)


def _empty(a: Matrix, b: Matrix, rcond: float | None) -> Answer:
    refuse_non_finite(a=a, b=b)
    dtype = np.result_type(a, b, np.float64)
    x = np.zeros((a.shape[1], *b.shape[1:]), dtype)
    rss = np.atleast_1d((abs(b.astype(dtype)) ** 2).sum(axis=0))
    if not a.size:
        return Answer(x, rss, 0, np.empty(0))
    _, _, rank, s = lstsq(a, np.zeros(len(a)), rcond)
    return Answer(x, rss, int(rank), s)


def _rounding(a: Matrix) -> float:
    return SINGLE_EPSILON if a.dtype.char in "fF" else EPSILON


def _is_squarish(a: Matrix) -> bool:
    """Whether a tall matrix has so few spare rows that its κ is apt to defeat Cholesky."""
    return 4 * len(a) <= 5 * a.shape[1]


def _better(ours: Proposal, numpys: Answer, problem: Problem, single: bool) -> Answer:
    if single:
        with np.errstate(over="ignore"):
            ours = ours._replace(x=_as_single(ours.x))
            numpys = numpys._replace(x=_as_single(numpys.x))
    if is_preferred(ours, numpys, problem, SINGLE_EPSILON if single else EPSILON):
        return Answer(ours.x, ours.rss, ours.rank, numpys.singular)
    return numpys


def _real(a: Matrix, b: Matrix, cutoff: float, explicit: bool, single: bool) -> Result:
    """On the ladder, if it is the quicker. `single` says that x will be rounded to float32."""
    m, n = a.shape
    is_stout = n >= FEW_COLUMNS and m <= TALL * n
    if m < n or n > MAX_COLUMNS or (is_stout and (_is_squarish(a) or n >= MANY_COLUMNS)):
        return _by_lapack(a, b, cutoff, explicit, single)
    try:
        rows, solution, x, rss, s, least_share = solve_tall(a, b, explicit, is_stout)
    except LinAlgError:
        return _by_lapack(a, b, cutoff, explicit, single)
    rank = solution.rank
    numpy_keeps_them = least_share > (cutoff + svd_rounding(len(a)) if explicit else cutoff)
    if numpy_keeps_them and rank == len(s):
        return x, rss, rank, s
    coef = x.reshape(len(s), -1)
    epsilon = SINGLE_EPSILON if single else EPSILON
    if (numpy_keeps_them or not explicit) and needs_no_comparison(solution, x, cutoff, epsilon):
        return least_norm(solution, coef, 0).reshape(x.shape), rss, rank, s
    problem = Problem(a, b.reshape(m, -1), m)
    problem, numpys = original_answer(solution, 0, cutoff, rows, lambda: problem)
    if explicit and rank == numpys.rank == len(s):
        return x, rss, rank, s
    answer = numpys if explicit else _better(propose(solution, coef, 0), numpys, problem, single)
    return _shaped(answer, b)


def _complex(a: Matrix, b: Matrix, cutoff: float, explicit: bool, single: bool) -> Result:
    m, n = a.shape
    if a.dtype.kind != "c":  # b's real and imaginary parts are targets of their own
        pairs = np.ascontiguousarray(b).reshape(m, -1).view(b.real.dtype)
        x, rss, rank, s = _real(a, pairs, cutoff, explicit, single)
        x = np.ascontiguousarray(x, float).view(complex)
        return x.reshape(n, *b.shape[1:]), rss[::2] + rss[1::2], rank, s
    if m * n <= FEW_CELLS or 2 * n > min(m, MAX_COLUMNS):
        return _by_lapack(a, b, cutoff, explicit, single)
    targets = b.reshape(m, -1).astype(complex, copy=False)
    if found := by_normal_equations(a, targets):
        answer, sizes, inverse_norm = found
        numpy_keeps_them = answer.singular[-1] > (cutoff + svd_rounding(m)) * answer.singular[0]
        if numpy_keeps_them or (
            not explicit and keeps_every_column(sizes, m, inverse_norm, _rounding(a))
        ):
            return _shaped(answer, b)
    is_slender = n < FEW_COLUMNS and m >= SLENDER[0] * n and m * n >= SLENDER[1]
    if is_slender and (settled := _by_blocks(a, targets, cutoff, explicit, single)):
        return _shaped(settled, b)
    return _by_lapack(a, b, cutoff, explicit, single)


def _by_blocks(a: Matrix, b: Matrix, cutoff: float, explicit: bool, single: bool) -> Answer | None:
    """Both answers to a complex problem from one pass. None if rounding would decide the rank."""
    gram = gram_of_blocks(a, b)
    literal = gram.solve(LINEAR[0], policy="literal")
    problem, answer, is_clear = answer_from_factor(literal, 0, cutoff, gram.solve)
    if is_clear and not explicit:
        solution = gram.solve(LINEAR[0], policy="steadiest")
        answer = _better(propose(solution, solution.report()[0].copy(), 0), answer, problem, single)
    x, rss, rank, twice = answer
    return Answer(_joined(x), rss, (rank + 1) // 2, twice[::2].copy()) if is_clear else None


def _joined(x: Matrix) -> Matrix:
    """From rows that are real and imaginary parts in turn."""
    return np.ascontiguousarray(x.T, float).view(complex).T.copy()


def _shaped(answer: Result, b: Matrix) -> Result:
    return answer[0].reshape(-1, *b.shape[1:]), *answer[1:]


def _polished(a: Matrix, b: Matrix, x: Matrix, cutoff: float) -> Matrix:
    """An SVD errs by the rounding of the largest column in all of them, and by a different amount
    in each LAPACK. Where that shows in an exact solution's residual, take one more step."""
    misfit = b - product(a, x)
    if (abs(misfit).max(axis=0) <= 16 * EPSILON * product(abs(a), abs(x)).max(axis=0)).all():
        return x
    step = solve_by_svd(a, misfit, cutoff)
    return x + step[0] if step else x


def _by_lapack(a: Matrix, b: Matrix, cutoff: float, explicit: bool, single: bool) -> Result:
    """Start from NumPy's answer, and go to the rank rule only if that might replace it."""
    (m, n), is_complex, epsilon = a.shape, a.dtype.kind == "c", _rounding(a)
    is_promised = m >= n and not is_complex  # more than LAPACK's accuracy
    parts = Decomposition.of(a, b) if m * n * (m if m < n else n) > LITTLE_WORK else None
    if parts and (answer := at_full_rank(parts, cutoff, explicit, epsilon)):
        return _shaped(answer, b)
    if parts and (found := parts.truncate(cutoff)):
        found = _shaped(found, b)
    elif found := solve_by_svd(a, b, cutoff):
        parts = None
    else:
        raise ValueError("a cell is not finite")
    x, rss, rank, s = found
    if not parts and rank == m < n and s.item(-1) < GRADED * s.item(0):
        found = (x := _polished(a, b, x, cutoff)), rss, rank, s
    if not is_promised and rank == len(s) and s.item(-1) > clear_share(epsilon) * s.item(0):
        return found
    if explicit and rank < n:
        return found
    if (not is_promised or _is_squarish(a)) and stands_alone(a, m, rank, s, epsilon):
        return found
    numpys, problem = Answer(x.reshape(n, -1), rss, rank, s), Problem(a, b.reshape(m, -1), m)
    output_epsilon = SINGLE_EPSILON if single else EPSILON
    if parts and (answer := at_numpys_rank(parts, numpys, explicit, epsilon, output_epsilon)):
        return _shaped(answer, b)
    if len(s) * (1 + is_complex) > MAX_COLUMNS:
        return found
    matrix, rhs = _as_real(a, problem.b) if is_complex else (a, problem.b)
    rows = Observations(Columns("a", (matrix,)), Columns("b", (rhs,)), None, False)
    ours = propose_for(rows, False, "qr" if is_promised else "auto")  # Cholesky has failed
    if is_complex:
        ours = ours._replace(x=_joined(ours.x), rank=(ours.rank + 1) // 2)
    if explicit and ours.rank < n:
        return found
    return _shaped(_better(ours, numpys, problem, single), b)


def _as_real(a: Matrix, b: Matrix) -> tuple[Matrix, Matrix]:
    """A complex problem, with each cell of a as a real 2 × 2 block."""
    m, n = a.shape
    blocks = np.empty((2, m, n, 2), a.real.dtype if a.dtype.kind in "fc" else np.float64)
    blocks[0, ..., 0] = blocks[1, ..., 1] = a.real
    blocks[0, ..., 1] = blocks[1, ..., 0] = a.imag
    blocks[0, ..., 1] *= -1
    return blocks.reshape(2 * m, 2 * n), np.concatenate([b.real, b.imag])
