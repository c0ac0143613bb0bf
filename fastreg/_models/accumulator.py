"""`Accumulator`: exact least squares over chunks that are each seen once."""

import copy
import threading
from typing import Any, NamedTuple, Self

import numpy as np

from .._bases.hinges import Knots, check_clock, given_knots, hinge_basis
from .._bases.recurrence import check_degree
from .._data.inputs import as_columns, as_floats, observe
from .._native.bases.polynomials import interval
from .._native.rows.basis import LINEAR, Basis
from .._native.rows.columns import Columns
from .._native.solve.pending import Pending
from .._native.solve.stored_gram import StoredGram, summarise
from .._results.fit import Fit
from .._results.inference import ratio
from .._results.model import Model, Schema, basis_from, basis_state
from .._support.options import drops
from .._support.state import pack, read_only, unpack
from .._support.types import Array, Data
from .piecewise import PiecewiseFit
from .polynomial import polynomial_basis, polynomial_fit, with_rounding


class _Seen(NamedTuple):
    """All that an update changes, so that one assignment commits it."""

    schema: Schema
    summary: StoredGram
    pending: Pending

    def total(self) -> StoredGram:
        return self.pending.added_to(self.summary)


def _domain_ends(domain: Data) -> tuple[Array, tuple[str | None, ...] | None]:
    """Shape (2, n), and the clocks."""
    if domain is None:
        raise ValueError("a polynomial stream needs domain=(low, high), the rough range of x")
    columns = as_columns(domain, "domain")
    ends = as_floats(columns)
    if len(ends) != 2 or not (np.isfinite(ends).all() and (ends[0] <= ends[1]).all()):
        raise ValueError(f"domain must be (low, high), finite and in that order, not {domain!r}")
    if columns.arrays[0].dtype.kind != "f":  # rounded, they might have closed up
        ends += np.spacing(abs(ends)) * [[-1], [1]]
    return ends, columns.clocks


class Accumulator:
    """Least squares over chunks of rows, in O(p²) memory. It is picklable and thread-safe.

    For any split and order of the rows, the result has 13 digits, or an error within ten times
    that of Householder QR on all the centred rows.

    Parameters
    ----------
    intercept : bool
        Whether to fit one.
    degree : int, optional
        Fit a polynomial of this degree, as `polynomial` does.
    domain : (low, high), optional
        The rough range of x, which a polynomial needs; for several variables, two sequences.
        Rows outside it are welcome, but a poor guess worsens the conditioning.
    knots : array_like, optional
        Fit a piecewise line with these knots, as `piecewise` does.
    missing : {"raise", "drop"}
        As for `ols`.

    Examples
    --------
    >>> first, second = Accumulator(), Accumulator()
    >>> (first.update([0, 1], [1, 3]) + second.update([2], [5])).fit().coef
    array([1., 2.])
    """

    __module__ = "fastreg"

    def __init__(
        self,
        intercept: bool = True,
        *,
        degree: int | None = None,
        domain: Data = None,
        knots: Data = None,
        missing: str = "raise",
    ) -> None:
        drops(missing)
        model: dict[str, Any] = {}
        basis = LINEAR[bool(intercept)]
        if knots is not None:
            if degree is not None or domain is not None or not intercept:
                raise ValueError(
                    "knots needs an intercept, and goes with neither degree nor domain"
                )
            given = given_knots(knots)
            offsets = given.offsets if len(given.offsets) else np.zeros(1)
            basis = hinge_basis(
                interval(given.origin + offsets[:1], given.origin + offsets[-1:]), given
            )
            model = {"knots": given._asdict()}
        elif degree is not None:
            ends, clocks = _domain_ends(domain)
            model = {"degree": check_degree(degree), "ends": ends, "clocks": clocks}
            basis = polynomial_basis(interval(*ends), degree, bool(intercept))
        elif domain is not None:
            raise ValueError("domain is for polynomials; give degree too")
        self._start(basis, model, missing)

    @classmethod
    def _on(cls, basis: Basis, missing: str, model: dict[str, Any] | None = None) -> Self:
        accumulator = cls.__new__(cls)
        accumulator._start(basis, model or {}, missing)
        return accumulator

    def _start(self, basis: Basis, model: dict[str, Any], missing: str) -> None:
        self._basis, self._model, self._missing = basis, model, missing
        self._seen: _Seen | None = None
        self._lock = threading.RLock()  # a signal handler may checkpoint in mid-update

    def _check_inputs(self, inputs: Columns) -> None:
        if self._basis.terms is not None and inputs.n_columns != len(self._basis.input_scale):
            raise ValueError(
                f"X has {inputs.n_columns} columns but the basis has "
                f"{len(self._basis.input_scale)} variables"
            )
        if "knots" in self._model:
            check_clock(Knots(**self._model["knots"]), inputs)
        elif "degree" in self._model and self._model["clocks"] and not inputs.clocks:
            raise TypeError("domain holds times but X holds numbers; give both in one form")

    def _safe_range(self) -> tuple[float, float]:
        """Inputs between these ends cannot make a term overflow."""
        if "degree" in self._model:
            return self._model["ends"][0].max(), self._model["ends"][1].min()
        if self._basis.terms is None:
            return -np.inf, np.inf
        reach = 1e30 / self._basis.input_scale[0] if "knots" in self._model else -1.0
        return -reach, reach

    def _absorb(self, schema: Schema, summary: StoredGram) -> None:
        with self._lock:
            if seen := self._seen:
                ours, total = seen.schema, seen.total()
                if not (total.n_obs and summary.n_obs):  # gaps alone cannot show a clock
                    clocks = (ours if total.n_obs else schema).clocks
                    ours, schema = ours._replace(clocks=clocks), schema._replace(clocks=clocks)
                schema, summary = _common_schema(ours, schema), total + summary
            pending = Pending(schema.n_inputs, summary.n_targets, *self._safe_range())
            self._seen = _Seen(schema, summary, pending)

    def update(self, X: Data, y: Data, weights: Data = None, *, missing: str | None = None) -> Self:
        """Add a chunk of rows, and return this accumulator. If it fails, nothing is added.

        Parameters
        ----------
        X, y, weights
            As for `ols`. A frame's columns are matched by name to the first frame's.
        missing : {"raise", "drop"}, optional
            Overrides the accumulator's choice for this chunk.
        """
        missing, seen = missing or self._missing, self._seen
        if seen:
            X, y = as_columns(X, "X", seen.schema.names), as_columns(y, "y", seen.schema.targets)
        rows = observe(X, y, weights, missing)
        inputs, targets = rows.inputs, rows.targets
        names, target_names = inputs.names, targets.names
        if seen:
            if inputs.flat or names == seen.schema.names:  # a series may have any name
                names = None
            if targets.flat or target_names == seen.schema.targets:
                target_names = None
            if not (names or target_names) and inputs.clocks == seen.schema.clocks:
                with self._lock:
                    if self._seen and self._seen.pending.hold(rows):
                        return self
        if inputs.n_rows:
            self._check_inputs(inputs)
            schema = Schema(inputs.n_columns, names, inputs.clocks, targets.flat, target_names)
            self._absorb(schema, summarise(rows, self._basis))
        return self

    def _snapshot(self) -> _Seen | None:
        """What has been seen, with the pending rows in its summary."""
        with self._lock:
            return self._seen and self._seen._replace(summary=self._seen.total())

    def __add__(self, other: "Accumulator") -> "Accumulator":
        if not isinstance(other, Accumulator):
            return NotImplemented
        if pack(basis_state(self._basis)) != pack(basis_state(other._basis)):
            raise ValueError(
                "cannot merge accumulators with different bases: intercept, degree, domain or knots"
            )
        total = Accumulator._on(self._basis, self._missing, self._model)
        for seen in filter(None, (self._snapshot(), other._snapshot())):
            total._absorb(seen.schema, seen.summary)
        return total

    def __radd__(self, other: int) -> "Accumulator":
        """So that `sum` works."""
        return copy.copy(self) if other == 0 else NotImplemented

    @property
    def n_obs(self) -> int:
        """The number of rows that count so far."""
        seen = self._snapshot()
        return seen.summary.n_obs if seen else 0

    def _rows_so_far(self) -> _Seen:
        seen = self._snapshot()
        if not (seen and seen.summary.n_obs):
            raise ValueError(
                "there are no rows to fit: none was given, or all are missing or have zero weight"
            )
        return seen

    def fit(self, *, method: str = "auto") -> Fit:
        """Return the fit to all the rows so far. More may follow. `method` is as for `ols`."""
        seen = self._rows_so_far()
        if "degree" in self._model:
            degree, epsilons = self._model["degree"], seen.summary.epsilons
            domain = interval(*self._model["ends"])
            basis = with_rounding(self._basis, domain, epsilons)
            solution = StoredGram.from_state(basis, seen.summary.state()).solve(method)
            return polynomial_fit(seen.schema, basis, solution, domain, degree, epsilons)
        solution = seen.summary.solve(method)
        if "knots" in self._model:
            return PiecewiseFit._of(
                seen.schema, self._basis, solution, knots=read_only(self._model["knots"]["values"])
            )
        fit = Fit._of(seen.schema, self._basis, solution)
        if suspects := solution.suspects:
            fit._warn_of_suspects(suspects)
        return fit

    def __repr__(self) -> str:
        kind = "polynomial" if "degree" in self._model else "piecewise" if self._model else "linear"
        return f"Accumulator: {kind}, {self.n_obs:,} observations"

    def __getstate__(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "basis": basis_state(self._basis),
            "model": self._model,
            "missing": self._missing,
        }
        if seen := self._snapshot():
            fields |= {"schema": seen.schema._asdict(), "summary": seen.summary.state()}
        return pack(fields)

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = unpack(state)
        self._start(basis_from(fields["basis"]), fields["model"], fields["missing"])
        if "summary" in fields:
            summary = StoredGram.from_state(self._basis, fields["summary"])
            self._absorb(Schema(**fields["schema"]), summary)


def _common_schema(ours: Schema, theirs: Schema) -> Schema:
    """Ours, with any names that it lacked: later frames must then agree with the first."""
    if ours.n_inputs != theirs.n_inputs:
        raise ValueError(f"X has {theirs.n_inputs} columns but earlier rows had {ours.n_inputs}")
    for mine, other in ((ours.names, theirs.names), (ours.targets, theirs.targets)):
        if mine and other and mine != other:
            raise ValueError(
                f"the columns {other} differ from the earlier ones, {mine}; select those"
            )
    if ours.clocks != theirs.clocks:
        raise TypeError(
            f"X holds {theirs.clocks or 'numbers'} but earlier rows held {ours.clocks or 'numbers'}"
        )
    if (theirs.names and not ours.names) or (theirs.targets and not ours.targets):
        return ours._replace(
            names=ours.names or theirs.names, targets=ours.targets or theirs.targets
        )
    return ours


def resume(fit: Fit) -> Accumulator:
    """An accumulator that carries on from a linear fit, whose factor stands in for its rows."""
    model: Model = fit._model
    solution, k = model.solution, len(model.target_unit)
    terms = np.vstack([solution.factor, np.zeros((1, model.p))])
    targets = np.vstack([solution.effects, np.sqrt(solution.rss)])
    state = summarise(observe(terms, targets, None, "raise"), LINEAR[0], extended=True).state()
    # The factor is already in the fit's scale, so undo any that summarising it has added.
    extra = state["scale"]
    state["products"] /= np.outer(extra[:-k], extra)
    state["squares"] /= extra[-k:] ** 2
    for name in ("scale", "shift", "root_scale", "log_weights", "n_obs", "n_dropped"):
        state[name] = getattr(solution, name)
    state["root_range"], state["levels"] = solution.root_range, np.full(model.p, np.nan)
    if solution.constant >= model.basis.intercept:
        state["levels"][solution.constant] = solution.level / solution.scale[solution.constant]
    rounding = np.nan_to_num(ratio(solution.noise, 3 * solution.sizes[:-k]))  # as the fit judged it
    state["epsilons"] = np.append(rounding[model.basis.intercept :], np.zeros(k))
    accumulator = Accumulator(model.basis.intercept)
    accumulator._absorb(fit._schema, StoredGram.from_state(model.basis, state))
    return accumulator
