"""Fixed effects, by the theorem of Frisch, Waugh and Lovell: fit them exactly to each column, and
regress what they leave of y on what they leave of X.

An error in the effects lies along their own dummies, so it enters that regression only squared.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.groups import KeyColumn, Keys, index_of_rows, is_named, key_columns
from .._data.inputs import is_frame
from .._data.keys import NO_KEY, Codes
from .._data.levels import with_counted_levels
from .._native import (
    LINEAR,
    MAX_COLUMNS,
    Columns,
    Elimination,
    FixedEffects,
    Observations,
    Solution,
    StoredGram,
    is_nested,
    level_sums,
    moments,
    rows_by_code,
)
from .._support.linalg import product, sparse_product
from .._support.types import Array, Data, Fields, Matrix
from .._support.warnings import listing

NESTED_SHARE = 1e-24  # of a level's weight: if the first key leaves no more, that is rounding
MILD_WEIGHTS = 1e3  # the ratio of their roots, up to which rounding cannot pass for an effect
BROKEN = 1e-7  # what the probe's effects add up to only where the fit cannot tell a row's


class Effects(NamedTuple):
    """What each key's levels add to each column. Column 0 is a probe: a random mix of the changes
    to the effects that leave every fitted row as it is."""

    keys: tuple[KeyColumn, ...]
    firsts: tuple[int, ...]  # each key's first row in the table, whose row 0 is NaN
    table: Array  # (levels, 2 words, columns): the probe, the inputs and the targets
    norms: Array
    rank: int

    def state(self) -> Fields:
        return self._asdict() | {"keys": dict(enumerate(map(KeyColumn.state, self.keys)))}

    @classmethod
    def of(cls, state: Fields) -> "Effects":
        return cls(**state)._replace(keys=tuple(map(KeyColumn.of, state["keys"].values())))

    def levels_of(self, absorb: Data, inputs: Columns) -> Matrix:
        """The table's rows for new keys, (keys, rows)."""
        given, names = key_columns(absorb, "absorb"), [key.name for key in self.keys]
        if set(names) <= set(given):
            given = {name: given[name] for name in names}
        elif is_frame(absorb) and all(map(is_named, [*names, *given])):
            raise ValueError(
                f"absorb has {listing([*given])} but the fit absorbed {listing(names)}"
            )
        if len(given) != len(names):
            raise ValueError(f"absorb has {len(given)} columns but the fit absorbed {len(names)}")
        levels = np.empty((len(names), inputs.n_rows), np.int32)
        for j, column in enumerate(given.values()):
            keys = Keys(column, inputs.n_rows, inputs.index, _label(names[j], len(names)))
            codes = keys.among(self.keys[j : j + 1])
            levels[j] = np.where(codes == NO_KEY, 0, codes + self.firsts[j])
        return levels

    def taken_from(self, columns: Columns, levels: Matrix, first: int) -> Columns:
        """These columns, which are [inputs, targets] from `first`, less their effects."""
        return columns.less(FixedEffects(levels, self.table, self.norms, 1 + first))

    def cannot_tell(self, levels: Matrix) -> Matrix:
        """The rows whose levels had no weight, or that no chain of fitted rows connects."""
        return ~(abs(self.table[levels, 0, 0].sum(axis=0)) <= BROKEN) & levels.all(axis=0)

    def counts(self) -> list[int]:
        """Each key's levels that had weight."""
        return [
            int(np.isfinite(self.table[first : first + len(key.values), 0, 0]).sum())
            for key, first in zip(self.keys, self.firsts, strict=True)
        ]


def _label(name: str, n_keys: int) -> str:
    return f"absorb, column {name!r}," if n_keys > 1 else "absorb"


class Absorbed:
    """Some rows less their fixed effects. The key with the most levels is eliminated first."""

    def __init__(self, rows: Observations, absorb: Data) -> None:
        given_rows, given, m = rows, key_columns(absorb, "absorb"), rows.inputs.n_rows
        sets = [
            Keys(column, m, index_of_rows(rows), _label(name, len(given)))
            for name, column in given.items()
        ]
        for keys in sets:
            rows = keys.without_gaps(rows)
        if rows is not given_rows and rows.inputs.factors:
            rows = with_counted_levels(rows)
        columns = tuple(keys.close_up(name) for keys, name in zip(sets, given, strict=True))
        order = sorted(range(len(sets)), key=lambda j: -sets[j].count)
        self._ends = np.cumsum([1, *(sets[j].count for j in order)])
        if (n_others := self._ends[-1] - self._ends[1]) > MAX_COLUMNS - rows.inputs.n_columns:
            raise ValueError(
                f"besides its largest key, absorb has {n_others:,} levels; with X's columns, that "
                f"is over the limit of {MAX_COLUMNS:,}"
            )
        self.frame = moments(rows)
        self._levels = np.empty((len(sets), m), np.int32)
        for place, j in enumerate(order):
            np.add(sets[j].codes, self._ends[place], self._levels[place], casting="unsafe")
        table, rank = self._fit(rows, sets[order[0]].codes)
        firsts = tuple(int(self._ends[order.index(j)]) for j in range(len(columns)))
        self.effects = Effects(columns, firsts, table, self._norms(table.shape[2]), rank)
        self.rows = Observations(
            self.effects.taken_from(rows.inputs, self._levels, 0),
            self.effects.taken_from(rows.targets, self._levels, rows.inputs.n_columns),
            rows.weights,
            self.frame.n_obs < m,
        )

    def _norms(self, width: int) -> Array:
        frame, norms = self.frame, np.zeros((2, width))
        norms[:, 1 : len(frame.scale)] = frame.sizes[1:], np.sqrt(frame.rss)
        with np.errstate(over="ignore"):
            norms[:, : len(frame.scale)] /= frame.scale
            return np.minimum(norms / frame.root_scale, np.finfo(float).max)

    def _fit(self, rows: Observations, codes: Codes) -> tuple[Array, int]:
        """The table, and the effects' rank."""
        frame, (_, first_other, *_, stop) = self.frame, np.append(self._ends, self._ends[-1])
        q, table = len(frame.scale), level_sums(rows, frame, self._levels, stop + 1)
        self._weights = table[:stop, 0, 0] + table[:stop, 1, 0]
        if frame.n_obs < len(codes):
            codes[self._levels[0] == 0] = NO_KEY
        found, order, starts = rows_by_code(codes, first_other - 1)
        eliminating = partial(Elimination, self._levels, (found + 1, order, starts))
        elimination = eliminating(rows.weights, frame.root_scale, table, first_other)
        rank, self._others = len(found), None
        if first_other < stop:
            lightest, heaviest = frame.tally["root_range"]
            is_mild = heaviest <= MILD_WEIGHTS * lightest
            unweighted = None if is_mild else eliminating(None, 1, table, first_other)
            self._others, relations = self._solve_others(elimination, unweighted)
            mix = np.random.default_rng(0).uniform(1, 2, len(relations))
            table[first_other:stop, :, 1:q] = self._others.coef.transpose(2, 0, 1)
            table[first_other:stop, :, 0] = product(mix, relations)[:, None] * [1, 0]
            rank += self._others.rank
        table[stop, 0, :q] = frame.shift
        elimination.substitute()
        table = table[:stop]
        if (frame.scale != 1).any():
            table[..., :q] /= frame.scale
        table[np.flatnonzero(self._weights == 0)] = np.nan
        return table, rank

    def _solve_others(
        self, elimination: Elimination, unweighted: Elimination | None
    ) -> tuple[Solution, Array]:
        """The other keys' effects, from the equations that the first one leaves, and the changes
        to them that alter no row. The rounding of heavy rows can pass for one more direction; but
        no weights add to the rank, so the unweighted equations bound it."""
        sides, matrix = elimination.equations()
        left, weights = matrix[0].diagonal(), self._weights[self._ends[1] :]
        is_lost = left <= NESTED_SHARE * weights
        others = self._solved(sides, matrix, is_lost)
        if unweighted is None:
            return others, others.relations
        _, counts = unweighted.equations()
        is_inside = counts[0].diagonal() < 0.25  # a level that is not nested has a half at least
        lost = weights[is_lost & ~is_inside].max(initial=0)
        if NESTED_SHARE * lost > 1e-13 * left[~is_lost].sum():
            raise ValueError(
                "a few rows outweigh the rest of their levels by over 1e24, which absorb cannot "
                "resolve; make the weights less extreme"
            )
        pattern = self._solved(sides, counts, is_inside)
        if others.rank <= pattern.rank:
            return others, others.relations
        return self._solved(sides, matrix, ~pattern.kept), pattern.relations

    def _solved(self, sides: Array, matrix: Array, left_out: Matrix) -> Solution:
        n, q, frame = matrix.shape[1], len(self.frame.scale), self.frame
        products = np.zeros((3, n, n + q - 1))
        products[:2, :, :n], products[:2, :, n:] = matrix, sides[..., 1:q]
        products[:, left_out], products[:, :, np.flatnonzero(left_out)] = 0, 0
        fields = frame.tally | {
            "products": products,
            "squares": np.outer([1, 0, 0], frame.norms[1:] ** 2),
            "scale": np.ones(n + q - 1),
            "shift": np.zeros(n + q - 1),
            "levels": np.full(n, np.nan),
            "epsilons": np.zeros(n + q - 1),
        }
        return StoredGram.of(LINEAR[0], fields).solve(LINEAR[0], quickly=True)

    @property
    def counts(self) -> list[int]:
        """The levels of each key that have rows, the first key's first."""
        return [int(np.count_nonzero(part)) for part in np.split(self._weights, self._ends)[1:-1]]

    def n_nested_in(self, clusterings: list[Codes]) -> int:
        """The effects that are nested in some clusters, less one for their common level."""
        nested, others = [0], [1]
        for levels, count in zip(self._levels, self.counts, strict=True):
            inside = (is_nested(levels, self._levels[0], self._ends[-1], c) for c in clusterings)
            if any(inside):
                nested.append(count)
            else:
                others.append(count - 1)
        return max(max(nested) - 1, self.effects.rank - sum(others)) if max(nested) else 0

    def leverages(self, weights: Array) -> Array:
        """Each row's share of the hat matrix that is due to the effects: w/W for its first key's
        level, and w‖R⁻ᵀd‖² for what that key leaves of its other dummies d."""
        from scipy.sparse import csr_array

        first, (n_keys, m) = self._levels[0], self._levels.shape
        weights = np.where(first > 0, weights * self.frame.root_scale**2, 0)
        shares = weights / np.where(self._weights > 0, self._weights, 1)[first]
        if self._others is None:
            return shares
        columns = (self._levels[1:] - self._ends[1]).T.ravel()
        starts = np.arange(m + 1) * (n_keys - 1)
        dummies = csr_array((np.ones(len(columns)), columns, starts), (m, self._others.p))
        averaging = csr_array((shares, (first, np.arange(m))), (self._ends[1], m))
        means = sparse_product(averaging, dummies)
        inverse, step = np.ascontiguousarray(self._others.inverse.T), 2**18 // self._others.p + 1
        for part in np.split(first.argsort(), range(step, m, step)):
            levels, places = np.unique(first[part], return_inverse=True)
            left = sparse_product(dummies[part], inverse)
            left -= sparse_product(means[levels], inverse)[places]
            shares[part] += weights[part] * np.einsum("ij,ij->i", left, left)
        return shares
