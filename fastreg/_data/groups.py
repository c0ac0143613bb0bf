"""Groups of rows, by one or several columns of keys."""

import re
from typing import Any, NamedTuple

import numpy as np

from .._native import Columns, Observations, Rows, check_aligned, occurring
from .._support.types import Data, Fields, Matrix
from .arrays import NAIVE, ZONED, index_of, refuse_lazy
from .inputs import is_frame, weights_of
from .keys import NO_KEY, Codes, encode, encode_array, is_rule, places_of
from .labels import Labels


class KeyColumn(NamedTuple):
    """One column of the groups' keys."""

    name: str
    values: Matrix
    labels: Labels | None  # the same, in the type that they were given in
    time_kind: str | None

    def state(self) -> Fields:
        return self._asdict() | {"labels": self.labels and self.labels.state()}

    @classmethod
    def of(cls, state: Fields) -> "KeyColumn":
        return cls(**state)._replace(labels=state["labels"] and Labels(state=state["labels"]))


def key_columns(by: Data, label: str) -> dict[str, Data]:
    refuse_lazy(by, label)
    if is_frame(by) and not is_rule(by):
        from .frames import columns_of

        return columns_of(by, label)
    if isinstance(by, dict) and by:
        return {str(name): part for name, part in by.items()}
    if isinstance(by, np.ndarray) and by.dtype.names:
        return {name: np.asarray(by[name]) for name in by.dtype.names}
    if (
        isinstance(by, list | tuple)
        and by
        and all(getattr(part, "ndim", 0) or is_frame(part) for part in by)
    ):
        names = [str(getattr(part, "name", None) or "") for part in by]
        if not all(names) or len(set(names)) < len(names):
            names = [f"key{j + 1}" for j in range(len(by))]
        return dict(zip(names, by, strict=True))
    return {"": by}


def is_named(name: str) -> bool:
    """Whether a name from `key_columns` is the user's own."""
    return not re.fullmatch(r"(key\d*)?", name)


def index_of_rows(rows: Rows) -> Any:
    """The first pandas index among their arguments, or None."""
    indexes = (columns.index for columns in (rows.inputs, rows.targets, rows.weights) if columns)
    return next((index for index in indexes if index is not None), None)


def _joint(codes: list[Codes], counts: list[int]) -> tuple[Codes, int]:
    """Codes for the columns together, in their lexicographic order, and a bound on them."""
    joint, count = codes[0], counts[0]
    for more, n in zip(codes[1:], counts[1:], strict=True):
        gaps = (joint == NO_KEY) | (more == NO_KEY)
        candidates, joint = encode_array(np.ma.masked_array(joint * n + more, gaps))
        count = len(candidates)
    return joint, count


class Keys:
    """The keys of some rows. `codes` numbers them below `count`, and is NO_KEY at a gap."""

    def __init__(self, by: Data, n_rows: int, index: Any = None, label: str = "by") -> None:
        self._label, self._given = label, key_columns(by, label)
        check_aligned(("X", index), *((label, index_of(part)) for part in self._given.values()))
        self._candidates, self._codes, self._time_kinds = zip(
            *(encode(part, n_rows, label) for part in self._given.values()), strict=True
        )
        self.codes, self.count = _joint([*self._codes], [*map(len, self._candidates)])

    def check_gaps(self, drops: bool) -> None:
        if self.codes.min() != NO_KEY:
            return
        if not drops:
            raise ValueError(
                f"{self._label} is missing at row {self.codes.argmin()}; give that row a key, or "
                "leave it out with missing='drop'"
            )
        if self.codes.max() == NO_KEY:
            raise ValueError(f"{self._label} is missing at every row, so no rows are left")

    def without_gaps(self, rows: Observations) -> Observations:
        """Give the rows that have no key a missing weight, which drops them, and any code."""
        if not rows.inputs.n_rows or self.codes.min() != NO_KEY:
            return rows
        weights = weights_of(rows)
        self.codes[(self.codes == NO_KEY) & (weights == 0) & (self.codes.max() != NO_KEY)] = 0
        self.check_gaps(rows.drop)
        gaps = self.codes == NO_KEY
        self.codes[gaps] = 0
        return Observations(
            rows.inputs, rows.targets, Columns("weights", (weights,), (gaps,)), rows.drop
        )

    def close_up(self, name: str) -> KeyColumn:
        """For one column with no gaps: number only the keys that occur, and return those."""
        (values,), (time_kind,) = self._candidates, self._time_kinds
        if not (occurs := occurring(self.codes, self.count)).all():
            self.codes, values = (occurs.cumsum() - 1)[self.codes], values[occurs]
        self.count = len(values)
        return KeyColumn(name, values, None, time_kind)

    def of_groups(self, codes: Codes, rows: Codes) -> tuple[KeyColumn, ...]:
        """The keys that have these codes, given a row for each. This does not read `codes`."""
        columns = []
        for j, (name, given) in enumerate(self._given.items()):
            labels, is_alone = None, len(self._given) == 1
            if is_frame(given):
                from .frames import keys_at

                labels = keys_at(given, rows)
            values = self._candidates[j][codes if is_alone else self._codes[j][rows]]
            columns.append(
                KeyColumn("key" if is_alone else name, values, labels, self._time_kinds[j])
            )
        return tuple(columns)

    def among(self, fitted: tuple[KeyColumn, ...]) -> Codes:
        """Each row's group among those with the fitted keys, or NO_KEY at a gap."""
        names, n = list(self._given), len(fitted[0].values)
        if len(names) != len(fitted):
            raise ValueError(
                f"{self._label} has {len(names)} columns but the fitted keys have {len(fitted)}"
            )
        by_name = set(names) == {column.name for column in fitted}
        order = [names.index(key.name) if by_name else j for j, key in enumerate(fitted)]
        codes, counts = [], []
        for j, key in zip(order, fitted, strict=True):
            if {self._time_kinds[j], key.time_kind} == {NAIVE, ZONED}:
                raise TypeError(
                    f"{self._label} holds {self._time_kinds[j]} but the fit saw {key.time_kind}; "
                    "convert it to those"
                )
            known, own = encode_array(key.values) if len(fitted) > 1 else (key.values, np.arange(n))
            places = np.append(places_of(self._candidates[j], known), NO_KEY)
            codes.append(np.concatenate([own, places[self._codes[j]]]))
            counts.append(len(known))
        joint, count = _joint(codes, counts)
        group_of = np.full(count + 1, NO_KEY)
        group_of[joint[:n]] = np.arange(n)
        groups = group_of[joint[n:]]
        if (unknown := (groups == NO_KEY) & (self.codes != NO_KEY)).any():
            row = unknown.argmax()
            shown = ", ".join(str(self._candidates[j][self._codes[j][row]]) for j in order)
            raise ValueError(f"the key {shown} at row {row} of {self._label} was not fitted")
        return groups
