"""Factors: their levels, and where their 0/1 columns lie among the inputs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._native import BASELINE, GAP, MAX_COLUMNS, Columns, FactorColumn
from .._support.types import Matrix
from .categories import Level


class Factor(NamedTuple):
    name: str
    position: int  # among the user's columns
    levels: tuple[Level, ...]
    codes: tuple[int, ...] | None  # which gave the levels their order; None if they are sorted
    has_baseline: bool = False  # the first level has no column

    @property
    def n_columns(self) -> int:
        return max(len(self.levels) - self.has_baseline, 0)

    @property
    def terms(self) -> list[str]:
        return [f"{self.name}[{level!s}]" for level in self.levels[self.has_baseline :]]

    def places(self) -> dict[Level, int]:
        """Each level's column, or BASELINE."""
        places = [BASELINE] * self.has_baseline + [*range(self.n_columns)]
        return dict(zip(self.levels, places, strict=False))

    def only(self, chosen: Sequence[int]) -> Self:
        """With these of its levels."""
        codes = self.codes and tuple(self.codes[i] for i in chosen)
        return self._replace(levels=tuple(self.levels[i] for i in chosen), codes=codes)

    def joined(self, later: "Factor") -> Self:
        """With the levels of other rows too: sorted if both are; in the order of their codes if
        those agree; and otherwise as they were met."""
        levels = tuple(dict.fromkeys(self.levels + later.levels))
        if not (self.levels and later.levels):
            return self._replace(levels=levels, codes=self.codes if self.levels else later.codes)
        if self.codes is None and later.codes is None:
            return self._replace(levels=tuple(sorted(levels, key=sort_key)))
        if self.codes and later.codes:
            pairs = set(zip(self.codes + later.codes, self.levels + later.levels, strict=True))
            if len(by_code := dict(pairs)) == len(pairs) == len(levels):
                codes = tuple(sorted(by_code))
                return self._replace(levels=tuple(map(by_code.__getitem__, codes)), codes=codes)
        return self._replace(levels=levels, codes=tuple(range(len(levels))))


Factors: TypeAlias = tuple[Factor, ...]


def sort_key(level: Level) -> tuple[bool, bool, Level]:
    """Numbers, then bytes, then text, which Python does not compare with each other."""
    return isinstance(level, str), isinstance(level, bytes), level


def with_baselines(factors: Factors, intercept: bool) -> Factors:
    """Without an intercept, the first factor stands in for it, and so keeps every level."""
    return tuple(f._replace(has_baseline=bool(intercept or i)) for i, f in enumerate(factors))


def too_many_levels(name: str, n_levels: int) -> ValueError:
    return ValueError(
        f"the factor {name!r} has {n_levels:,} levels, which takes X over the limit of "
        f"{MAX_COLUMNS:,} columns; leave it out of X, and pass it to ols as absorb="
    )


def check_width(n_columns: int, factors: Factors) -> None:
    if n_columns > MAX_COLUMNS:
        longest = max(factors, key=lambda factor: len(factor.levels))
        raise too_many_levels(longest.name, len(longest.levels))


def spans(factors: Factors) -> Iterator[range]:
    """Each factor's columns among the inputs."""
    shift = 0
    for factor in factors:
        yield range(factor.position + shift, factor.position + shift + factor.n_columns)
        shift += factor.n_columns - 1


def spliced(items: Iterable[Any], places: Iterable[range], parts: Iterable[Any]) -> tuple[Any, ...]:
    """The items, with those in each of these rising ranges replaced by its part."""
    result = list(items)
    for place, part in reversed(list(zip(places, parts, strict=True))):
        result[place.start : place.stop] = part
    return tuple(result)


def described(
    names: Iterable[str], time_kinds: Any, places: Sequence[range], factors: Factors
) -> tuple[tuple[str, ...], Any]:
    """The inputs' names and kinds of time, once these factors have taken those places."""
    numbers = ([None] * factor.n_columns for factor in factors)
    return (
        spliced(names, places, (factor.terms for factor in factors)),
        time_kinds and spliced(time_kinds, places, numbers),
    )


def factor_columns(inputs: Columns) -> list[tuple[Factor, FactorColumn]]:
    arrays: tuple[Any, ...] = inputs.arrays
    return [(factor, arrays[factor.position]) for factor in inputs.factors or ()]


def with_levels(inputs: Columns, factors: Factors, otherwise: int = BASELINE) -> Columns:
    """The same cells, with a column for each level of these factors. Any other level takes the
    place `otherwise`."""
    if factors == inputs.factors:
        return inputs
    arrays: list[Any] = list(inputs.arrays)
    for (old, column), new in zip(factor_columns(inputs), factors, strict=True):
        places = new.places()
        moves = {GAP: GAP, BASELINE: BASELINE}
        moves |= {place: places.get(level, otherwise) for level, place in old.places().items()}
        table = np.array([moves[place] for place in sorted(moves)])
        moved = table[np.searchsorted(sorted(moves), column.places)]
        arrays[old.position] = FactorColumn(column.codes, moved, new.n_columns)
    twin = Columns(inputs.label, tuple(arrays), inputs.masks or ())
    twin.flat, twin.index, twin.factors = inputs.flat, inputs.index, factors
    twin.names, twin.time_kinds = described(
        inputs.names or (), inputs.time_kinds, list(spans(inputs.factors)), factors
    )
    return twin


def gaps_in(column: FactorColumn) -> Matrix | None:
    """The rows with no level, or None if there are none."""
    if (is_null := column.places == GAP).any():
        return np.append(is_null, True)[column.codes]
    return column.codes < 0 if column.codes.min(initial=0) < 0 else None


def hidden_gaps(inputs: Columns) -> Matrix | None:
    """The gaps in factors of one level, which have no column in which a pass could meet them."""
    found = [gaps_in(column) for factor, column in factor_columns(inputs) if not factor.n_columns]
    masks = [gaps for gaps in found if gaps is not None]
    return np.logical_or.reduce(masks) if masks else None


def blank_hidden_gaps(values: Matrix, inputs: Columns) -> None:
    """Put NaN in the results for those rows, which run along the first axis."""
    if inputs.factors and (gaps := hidden_gaps(inputs)) is not None:
        values[gaps] = np.nan
