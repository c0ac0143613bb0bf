"""A basis and its solution: what a fit needs in order to look at rows again."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np

from .._data.arrays import is_scalar
from .._data.inputs import as_columns, as_floats, select
from .._native.apply.rowwise import Evaluator
from .._native.rows.basis import TERM, Basis
from .._native.rows.columns import Columns, Rows
from .._native.solve.solver import Solution
from .._support.linalg import product
from .._support.types import Array, Data
from .._support.warnings import listing

SOLUTION_FIELDS = (
    "coef",
    "constant",
    "effects",
    "explained",
    "extended",
    "factor",
    "inverse",
    "kept",
    "level",
    "log_weights",
    "n_dropped",
    "n_obs",
    "noise",
    "norms",
    "rank",
    "remainders",
    "root_range",
    "root_scale",
    "rss",
    "scale",
    "shift",
    "sizes",
)
# Float64 prediction is good to 14 digits while the terms are at most this many times their sum.
MILD_CANCELLATION = 32


class Schema(NamedTuple):
    """What a fit remembers of its data."""

    n_inputs: int
    names: tuple[str, ...] | None
    clocks: tuple[str | None, ...] | None
    flat: bool  # y was a vector
    targets: tuple[str, ...] | None

    @property
    def labels(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{j + 1}" for j in range(self.n_inputs))

    @property
    def variables(self) -> tuple[str, ...]:
        """As `labels`, for models in which a lone input is just x."""
        return ("x",) if self.n_inputs == 1 and not self.names else self.labels

    def match(self, X: Data, label: str = "X") -> Columns:
        """Describe new inputs, which must be of the fitted kind."""
        if is_scalar(X):
            X = np.reshape(X, 1) if isinstance(X, np.ndarray) else [X]
        columns = as_columns(X, label, self.names)
        if columns.n_columns != self.n_inputs:
            hint = "; pass a single row as shape (1, n)" if columns.flat else ""
            raise ValueError(
                f"{label} has {columns.n_columns} columns but the fit has {self.n_inputs} "
                f"({listing(self.labels)}){hint}"
            )
        if columns.clocks != self.clocks and columns.n_rows:
            for j in range(self.n_inputs):
                fitted, given = (c[j] if c else None for c in (self.clocks, columns.clocks))
                if fitted != given and not np.isnan(as_floats(select(columns, [j]))).all():
                    raise TypeError(
                        f"{columns.name(j)} holds {given or 'numbers'} but the fit saw "
                        f"{fitted or 'numbers'}; convert it to those"
                    )
        return columns


def basis_state(basis: Basis) -> dict[str, Any]:
    state: dict[str, Any] = {"intercept": basis.intercept}
    if basis.terms is not None:
        state["terms"] = {name: basis.terms[name] for name in TERM.names or ()}
        for name in ("input_scale", "input_shift", "delicate", "plain_powers"):
            state[name] = getattr(basis, name)
    return state


def basis_from(state: dict[str, Any]) -> Basis:
    if "terms" not in state:
        return Basis(**state)
    terms = np.empty(len(state["terms"]["parent"]), TERM)
    for name, values in state["terms"].items():
        terms[name] = values
    return Basis(**{**state, "terms": terms})


class Model:
    """Works in the shifted and scaled columns Z of the solver, where nothing cancels."""

    def __init__(self, basis: Basis, solution: Solution) -> None:
        self.basis, self.solution = basis, solution
        self.coef, self.kept = solution.coef, solution.kept
        self.p = len(self.kept)
        scale, shift = solution.scale, solution.shift
        self.evaluator = Evaluator(basis, scale, shift, solution.root_scale)
        self.target_shift, self.target_unit = shift[self.p :], 1 / scale[self.p :]

    def state(self) -> dict[str, Any]:
        names = [name for name in SOLUTION_FIELDS if hasattr(self.solution, name)]
        solution = {name: getattr(self.solution, name) for name in names}
        return {"basis": basis_state(self.basis), "solution": solution}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Model":
        return cls(basis_from(state["basis"]), cast(Solution, SimpleNamespace(**state["solution"])))

    def in_units_of(self, other: "Model") -> "Model":
        """The same columns, with the other model's scaling of targets and weights."""
        state = self.state()
        fields = state["solution"]
        fields["inverse"] *= fields["root_scale"] / other.solution.root_scale
        fields["root_scale"] = other.solution.root_scale
        for name in ("scale", "shift"):
            fields[name][self.p :] = getattr(other.solution, name)[other.p :]
        return Model.from_state(state)

    @cached_property
    def inverse(self) -> Array:
        """R⁻ᵀ over the kept columns, and zero elsewhere."""
        return self.solution.inverse * self.kept[:, None]

    @cached_property
    def _cancels(self) -> bool:
        terms = product(abs(self.coef[0]), self.solution.norms[: self.p])
        return bool((terms > MILD_CANCELLATION * self.solution.norms[self.p :]).any())

    def predict(self, inputs: Columns) -> Array:
        """Shape (m, k), with zero for each aliased coefficient."""
        rows = Rows(inputs, None, None, True)
        if self._cancels:
            return self.evaluator.residuals(rows, self.coef, -self.target_shift, -self.target_unit)
        return self.evaluator.values(rows, self.coef, self.target_shift, self.target_unit)

    def residuals(self, inputs: Columns, targets: Columns) -> Array:
        k = len(self.target_unit)
        if targets.n_columns != k:
            raise ValueError(f"y has {targets.n_columns} columns but the fit has {k} targets")
        rows = Rows(inputs, targets, None, True)
        return self.evaluator.residuals(rows, self.coef, np.zeros(k), self.target_unit)

    def leverage(self, inputs: Columns) -> Array:
        """z(ZᵀZ)⁻¹zᵀ for rows whose scaled weight is 1."""
        return self.evaluator.lengths(Rows(inputs, None, None, True), self.inverse, True)

    def breaks_aliases(self, inputs: Columns) -> np.ndarray[Any, np.dtype[np.bool_]]:
        """The rows where an aliased column is not the fitted combination of the others.

        A relation holds to its noise over the fitted rows, and so to noise · √leverage at any.
        One fitted row may also hold the whole of its remainder, and a light one far more, which is
        let pass while it is small beside the column.
        """
        relations = self.solution.inverse[~self.kept]
        if self.basis.terms is None:  # the new rows may be coarser than the fitted ones
            rounding = np.append([0] * self.basis.intercept, inputs.epsilons)
        else:
            rounding = inputs.epsilons.max(keepdims=True)
        rounding = rounding * self.solution.sizes[: self.p]
        noise = np.sqrt(((relations * np.maximum(self.solution.noise, rounding)) ** 2).sum(axis=1))
        remainders = self.solution.remainders[~self.kept]
        zeros = np.zeros(len(relations))
        rows = Rows(inputs, None, None, True)
        gaps = self.evaluator.values(rows, relations[None], zeros, zeros + 1)
        lightest, heaviest = np.multiply(self.solution.root_range, self.solution.root_scale)
        small = 1e-5 * self.solution.norms[: self.p][~self.kept] / self.solution.n_obs**0.5
        with np.errstate(all="ignore"):
            allowed = 8 * np.sqrt(self.leverage(inputs))[:, None] * np.maximum(noise, remainders)
            allowed += np.clip(
                small / heaviest, 2 * remainders / heaviest, 2 * remainders / lightest
            )
        return np.asarray((abs(gaps) > allowed).any(axis=1))

    def to_user(self, directions: Array) -> Array:
        """Map changes of Z's coefficients, shape (k, p, n), to changes of the user's."""
        scale = self.solution.scale
        exponents = np.frexp(scale)[1]
        if self.basis.terms is None:
            mapped, powers = directions.copy(), exponents[: self.p]
            if self.basis.intercept:
                mapped[:, 0] -= product(self.solution.shift[: self.p], directions)
        else:
            expansion, powers = self.basis.expansion()
            mapped, powers = product(expansion, directions), powers + 1
        return np.ldexp(mapped, powers[None, :, None] - exponents[self.p :, None, None])
