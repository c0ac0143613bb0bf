"""Groups of rows, by one or several columns of keys."""

from typing import Any, NamedTuple

import numpy as np

from .._native import check_aligned
from .._support.types import Data, Fields, Matrix
from .arrays import NAIVE, ZONED, index_of, refuse_lazy
from .inputs import is_frame
from .keys import NO_KEY, Codes, encode, encode_array, places_of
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


def _columns(by: Data, label: str) -> dict[str, Data]:
    refuse_lazy(by, label)
    if is_frame(by) and type(by).__name__ not in ("Grouper", "TimeGrouper", "Expr"):
        from .frames import columns_of

        return columns_of(by, label)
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
        self._label, self._given = label, _columns(by, label)
        check_aligned(("X", index), *((label, index_of(part)) for part in self._given.values()))
        self._candidates, self._codes, self._time_kinds = zip(
            *(encode(part, n_rows, label) for part in self._given.values()), strict=True
        )
        self.codes, self.count = _joint([*self._codes], [*map(len, self._candidates)])

    def check_gaps(self, drops: bool) -> None:
        if self.codes.min() == NO_KEY and (not drops or self.codes.max() == NO_KEY):
            raise ValueError(
                f"{self._label} is missing at row {self.codes.argmin()}; give that row a key"
                + ", or leave it out with missing='drop'" * (not drops)
            )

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
