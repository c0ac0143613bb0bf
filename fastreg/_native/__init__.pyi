from collections.abc import Callable, Sequence
from contextvars import ContextVar
from fractions import Fraction
from typing import Any, Literal, NoReturn, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._support.options import Method, Missing
from .._support.types import Array, Data, Fields, Matrix

_Found = TypeVar("_Found")

# base
def locked(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any: ...
def singular_values(matrix: Matrix) -> Array: ...
def condition(matrix: Array) -> float: ...
def norms(matrix: Matrix) -> Array: ...

thread_cap: ContextVar[int]

def set_default_threads(n: int) -> None: ...
def cap_process(n: int | None) -> None: ...
def thread_count() -> int: ...

# kernels
available: tuple[str, ...]
variant: str

# rows
MAX_COLUMNS: int

class Basis:
    intercept: bool
    terms: Matrix
    input_scale: Array
    input_shift: Array
    needs_extended: bool
    def __init__(self, intercept: bool, terms: Matrix, scale: Array, shift: Array, /) -> None: ...
    def with_terms(self, terms: Matrix, needs_extended: bool) -> Basis: ...
    def fields(self) -> Fields: ...
    @staticmethod
    def of(fields: Fields) -> Basis: ...
    def expansion(self) -> Array: ...

LINEAR: tuple[Basis, Basis]

class ArrowColumn:
    dtype: np.dtype[Any]
    is_zoned: bool
    def ravel(self) -> Matrix: ...

def arrow_column(source: object, owns_buffers: bool) -> ArrowColumn | None: ...

TICKS: dict[str, tuple[int, float]]

def number_keys(
    column: Any, rank: Callable[[Matrix], tuple[_Found, Matrix]]
) -> tuple[_Found, Matrix] | None: ...

BASELINE: int
GAP: int

def occurring(codes: Matrix, n_codes: int, counts: Matrix | None = None) -> Matrix: ...

class FactorColumn:
    codes: Matrix
    places: Matrix
    def __init__(self, codes: Matrix, places: Matrix, n_columns: int) -> None: ...

class SparseRows:
    matrix: Any
    def __init__(self, matrix: Any) -> None: ...

class FixedEffects:
    levels: Matrix
    def __init__(self, levels: Matrix, table: Array, norms: Array, first: int) -> None: ...
    def __getitem__(self, rows: Matrix) -> FixedEffects: ...

class Columns:
    factors: Any
    effects: FixedEffects | None
    def less(self, effects: FixedEffects | None) -> Columns: ...
    arrays: tuple[NDArray[Any], ...]
    masks: tuple[NDArray[Any] | None, ...] | None
    label: str
    n_rows: int
    n_columns: int
    epsilons: NDArray[Any]
    flat: bool
    names: tuple[str, ...] | None
    time_kinds: tuple[str | None, ...] | None
    index: Any
    def __init__(
        self, label: str, arrays: tuple[Any, ...], masks: tuple[Any, ...] = ...
    ) -> None: ...
    def name(self, column: int) -> str: ...

class Rows:
    drop: bool
    inputs: Columns
    targets: Columns
    weights: Columns | None
    epsilons: NDArray[Any]
    def __init__(
        self, inputs: Columns, targets: Columns | None, weights: Columns | None, drop: bool
    ) -> None: ...
    def schema(self) -> tuple[Any, ...]: ...
    def refuse(self, fault: int, row: int, column: int) -> NoReturn: ...

def view(values: object, label: str) -> Columns | None: ...
def check_aligned(*labelled: tuple[str, Any]) -> None: ...
def kinds_in(values: object) -> set[Any]: ...

class Domain:
    low: Array
    high: Array
    scale: Array
    n_obs: int
    def ends_from(self, origin: float) -> tuple[float, float]: ...

def interval(low: Array, high: Array, epsilons: Array = ..., margins: Array = ...) -> Domain: ...
def survey(
    rows: Rows, allow_empty: bool = ..., epsilons: Array = ...
) -> tuple[int, Array, Array]: ...

# solve
def is_plain(gain: float, df: int, n_tried: int) -> bool: ...

class Pending:
    def __init__(self, n_inputs: int, n_targets: int, low: float, high: float) -> None: ...
    def hold(self, rows: Rows) -> bool: ...
    def added_to(self, total: StoredGram) -> StoredGram: ...

class Coefficients:
    FIELDS: tuple[str, ...]
    basis: Basis
    p: int
    n_targets: int
    rank: int
    n_obs: int
    constant: int
    deficient: bool
    root_scale: float
    tally: Fields
    coef: Array
    scale: Array
    shift: Array
    target_unit: Array
    norms: Array
    sizes: Array
    rss: Array
    total: Array
    explained: Array
    r2: Array
    @classmethod
    def of(cls, basis: Basis, fields: Fields) -> Self: ...
    def fields(self) -> Fields: ...
    def replace(self, **changes: Any) -> Self: ...
    def report(self, flat: bool = ...) -> tuple[Array, Array, bool]: ...
    def to_user(self, directions: Array, by_target: bool = ...) -> Array: ...

class Solution(Coefficients):
    extended: bool
    doubted: bool
    suspects: Sequence[int]
    kept: NDArray[np.bool_]
    factor: Array
    effects: Array
    inverse: Array
    exact_inverse: Array
    relations: Array
    noise: Array
    lengths: Array
    remainders: Array
    penalties: Array
    variances: Array
    def around(self, smaller: Solution) -> Self: ...
    def augmented(self, shifted: bool = ...) -> Array: ...
    def spectrum(self, centred: bool) -> Array: ...

Policy: TypeAlias = Literal["earliest", "steadiest", "literal"]

class Observations(Rows):
    def solve(
        self,
        basis: Basis,
        method: Method = ...,
        factor_only: bool = ...,
        policy: Policy = ...,
        alpha: float = ...,
    ) -> Solution: ...
    def domain(self) -> Domain: ...

def check_method(name: str) -> None: ...
def view_all(
    X: Data, y: Data, weights: Data, missing: Missing, label: str
) -> Observations | None: ...

class StoredGram:
    basis: Basis
    n_obs: int
    n_targets: int
    epsilons: Array
    def fields(self) -> Fields: ...
    @staticmethod
    def of(basis: Basis, fields: Fields) -> StoredGram: ...
    def __add__(self, other: StoredGram) -> StoredGram: ...
    def solve(
        self,
        basis: Basis,
        method: Method = ...,
        policy: Policy = ...,
        quickly: bool = ...,
        alpha: float = ...,
    ) -> Solution: ...
    def solve_within(
        self, basis: Basis, region: Any, method: Method = ..., policy: Policy = ...
    ) -> tuple[Solution, Fields]: ...

HOLD_PARKED: int
HOLD_AT_LOW: int
HOLD_AT_HIGH: int

def solve_within(
    rows: Rows, basis: Basis, region: Any, method: Method = ..., policy: Policy = ...
) -> tuple[Solution, Fields]: ...
def solve_nonnegative(rows: Rows) -> tuple[Array, Array]: ...
def summarise(rows: Rows, basis: Basis, extended: bool = ...) -> StoredGram: ...
def gram_of(solution: Solution) -> StoredGram: ...

# apply
HIGH_LEVERAGE: float

class Scores:
    gradient: Array
    def __init__(self, solution: Solution, rows: Rows, maps: Sequence[Array]) -> None: ...

def cluster_middles(scores: Scores, codes: Matrix, count: int) -> tuple[Array, int]: ...
def window_middles(scores: Scores, width: int) -> Array: ...
def leverage(solution: Solution, inputs: Columns, factor: Array = ...) -> Array: ...
def slacks(solution: Solution, rows: Rows) -> tuple[Array, Array, Array]: ...
def meat(
    solution: Solution, rows: Rows, power: int, extended: bool, highest: float
) -> tuple[Array, Matrix]: ...
def terms_at(
    inputs: Columns,
    basis: Basis,
    scale: Array | float = ...,
    shift: Array | float = ...,
    combinations: Array = ...,
) -> Array: ...
def predict(fitted: Coefficients, inputs: Columns) -> Array: ...
def residuals(fitted: Coefficients, inputs: Columns, targets: Columns) -> Array: ...

# bases
def orthogonalised(solution: Solution) -> Matrix: ...
def worst_inflation(solution: Solution) -> float: ...
def orthogonal_degree(solution: Solution, tolerance: float) -> tuple[int, float]: ...
def legendre(domain: Domain, degree: int, intercept: bool, plain_powers: bool = ...) -> Basis: ...
def hinges(domain: Domain, origin: float, offsets: Array, with_steps: bool) -> Basis: ...

# many
class Outputs:
    arrays: Fields
    n_fits: int
    alpha: float
    def __init__(
        self,
        n_fits: int,
        n_inputs: int,
        intercept: bool,
        degree: int | None,
        decays: bool,
        keeps_aliased: bool,
        solve_curve: Callable[[Observations], Solution],
        name_fit: Callable[[int], Any] | None,
    ) -> None: ...

class Windows:
    decays: bool
    def __init__(
        self,
        order: Matrix | None,
        bounds: Matrix,
        times: Matrix | None,
        length: Fraction | None,
        halflife: Fraction | None,
        min_obs: int,
        first_end: int,
    ) -> None: ...
    def first_fall(self) -> tuple[int, int] | None: ...

def rows_by_code(codes: Matrix, n_codes: int) -> tuple[Matrix, Matrix, Matrix]: ...
def solve_groups(
    outputs: Outputs, rows: Rows, order: Matrix, starts: Matrix, bounds: Array | None = ...
) -> None: ...
def solve_stack(
    outputs: Outputs, first: Rows, shape: Matrix, strides: Matrix, bounds: Array | None = ...
) -> None: ...
def solve_shared(outputs: Outputs, rows: Rows, basis: Basis, first: int) -> bool: ...
def solve_windows(outputs: Outputs, rows: Rows, windows: Windows) -> None: ...
def evaluate_fits(
    arrays: Fields,
    intercept: bool,
    degree: int | None,
    rows: Rows,
    out: Array,
    fits: Matrix | None = ...,
    stack: tuple[Matrix, Matrix] | None = ...,
) -> bool: ...

# effects
def moments(rows: Rows) -> Solution: ...
def level_sums(rows: Rows, frame: Solution, levels: Matrix, n_levels: int) -> Array: ...
def is_nested(levels: Matrix, first_levels: Matrix, n_levels: int, clusters: Matrix) -> bool: ...

class Elimination:
    def __init__(
        self,
        levels: Matrix,
        groups: tuple[Matrix, Matrix, Matrix],
        weights: Columns | None,
        root_scale: float,
        table: Array,
        first_other: int,
    ) -> None: ...
    def equations(self) -> tuple[Array, Array]: ...
    def substitute(self) -> None: ...

# ridge
def path_errors(
    solution: Solution,
    rows: Rows,
    rotation: Array,
    shares: Array,
    effects: Array,
    least_slack: float,
) -> tuple[Array, float]: ...
def exact_slacks(solution: Solution, rows: Rows) -> tuple[Array, Array, Array]: ...
def solve_dual(
    transposed: Rows,
    alpha: float,
    shares: Array,
    intercept: bool,
    targets_for: Callable[[Solution], Array],
) -> tuple[Solution, Array]: ...

# knots
MAX_SEARCHED_KNOTS: int

class SortedPoints:
    noise: float
    def __init__(
        self, x: Array, y: Array, weights: Array | None, order: Any, min_size: int
    ) -> None: ...
    def __len__(self) -> int: ...

def best_knots(data: SortedPoints, n_knots: int) -> tuple[Array, float]: ...

# descent
class Descent:
    rate: float
    converged: bool
    diverged: bool
    rss: Array
    def __init__(
        self,
        rows: Rows,
        basis: Basis,
        precomputed: bool,
        start: Array,
        rate: float,
        tolerance: float,
    ) -> None: ...
    def advance(self, most: int) -> Array: ...
    def tighten(self) -> bool: ...
    def has_arrived(self, closely: bool) -> bool: ...
    def coefficients(self) -> Coefficients: ...
    def coef(self) -> Array: ...
    def losses(self, rss: Array) -> Array: ...
    def largest_stable_rate(self) -> float: ...

# compat
PROMISED_CONDITION: float
EXACT: float
NO_WORSE: float
ERROR_BOUNDS: tuple[float, float, float]
TINY_BOUNDS: tuple[float, float, float]

def is_preferred(proposal: Any, original: Any, problem: Any, epsilon: float) -> bool: ...
def is_well_conditioned(solution: Solution) -> bool: ...
def needs_no_comparison(solution: Solution, coef: Array, cutoff: float, epsilon: float) -> bool: ...
def solve_tall(
    a: Matrix, b: Matrix, literal: bool, cholesky: bool
) -> tuple[Observations, Solution, Array, Array, Array, float]: ...
def stands_alone(a: Matrix, n_free: int, rank: int, singular: Array, epsilon: float) -> bool: ...
def solve_by_svd(a: Matrix, b: Matrix, rcond: float) -> tuple[Matrix, Array, int, Array] | None: ...
def shortest(matrix: Array, rhs: Array) -> Array | None: ...
def least_norm(solution: Solution, coef: Array, first: int, tiny: Sequence[int] = ()) -> Array: ...
def shares_of_targets(solution: Solution) -> Array: ...
def allowed_harm(solution: Solution) -> Array: ...
def divide(triangle: Matrix, b: Matrix, adjoint: bool) -> None: ...
def count_pivots(triangle: Matrix, of_own: float, of_largest: float) -> int: ...
def scaled_inverse_norm(triangle: Matrix) -> float: ...
def gradient_at(rows: Rows, coef: Array) -> Array: ...
def complex_cholesky(rows: Rows) -> tuple[Matrix, Matrix, Array, float] | None: ...
def are_in_range(sizes: Array) -> bool: ...

class QR:
    def __init__(self, matrix: Matrix, pivoted: bool = False, n_done: int = 0) -> None: ...
    def factor(self) -> Matrix: ...
    def rotate(self, b: Matrix, adjoint: bool) -> None: ...

class Relations:
    def __init__(
        self,
        kept: NDArray[np.bool_],
        shares: Array,
        norms: Array,
        sizes: Array,
        remainders: Array,
        scale: Array,
    ) -> None: ...
    def least_norm(self, coef: Array, allowed: Array) -> Array: ...

def rounding_of_powers(
    solution: Solution, low: Array, high: Array, coef: Array
) -> tuple[float, float]: ...
def vandermonde_factor(solution: Solution) -> tuple[Array, Array]: ...
