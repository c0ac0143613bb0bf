"""The rows of Dask arrays and frames, paired up and reduced block by block."""

import functools
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.base import collections_to_expr
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull

from .._data.arrays import index_of, is_lazy, library_of
from .._data.inputs import is_frame
from .._support.config import threads
from .._support.types import Data

FAN_IN = 8
# Tasks of the shuffles that put a partition's rows in a different order each time they run.
SHUFFLES = ("zpartd-", "shuffle-transfer-", "hash-join-transfer-")
OUT_OF_STEP = (
    "the arguments do not share one run of a Dask merge, sort or shuffle, so their rows may be in "
    "different orders; pass columns of one Dask frame, or persist() the whole frame first"
)

Run = tuple[int | None, list[Any]]  # a run's first row if that is known, and each argument's part


class Misaligned(ValueError):
    """Blocks that were paired without knowing their lengths turned out to differ."""


class Blocks(NamedTuple):
    """One argument, cut into runs of whole rows."""

    parts: list[Any]
    lengths: tuple[int, ...] | None
    shuffles: frozenset[str] = frozenset()


def unwrapped(values: Data) -> Data:
    """A Dask array or frame, or anything in memory. An xarray object gives its own array."""
    if not is_lazy(values):
        return values
    values = values.data if "xarray" in library_of(values) and hasattr(values, "data") else values
    if isinstance(values, da.Array):
        if not 1 <= values.ndim <= 2:
            raise ValueError(f"a Dask array must have one or two dimensions, not {values.ndim}")
    elif not hasattr(type(values), "expr"):
        raise TypeError(f"Dask input must be an array or a frame, not {type(values).__name__}")
    return values


def _shuffles_in(graph: Any) -> frozenset[str]:
    names = {key[0] if isinstance(key, tuple) else key for key in graph}
    return frozenset(name for name in names if str(name).startswith(SHUFFLES))


def _blocks_of(expression: Any) -> list[Blocks]:
    tasks, name = expression.__dask_graph__(), f"fastreg-{expression._name}"
    graph = HighLevelGraph.from_collections(name, tasks)
    is_shuffled = bool(_shuffles_in(tasks))
    return [
        Blocks(
            [Delayed(key, graph, layer=name) for key in keys],
            None,
            _shuffles_in(cull(tasks, list(keys))[0] if is_shuffled else ()),
        )
        for keys in expression.__dask_keys__()
    ]


def _n_shuffles(arguments: list[Blocks]) -> int:
    return len(frozenset().union(*(blocks.shuffles for blocks in arguments)))


def _frame_blocks(frames: list[Data]) -> list[Blocks]:
    """Optimised one by one, the columns of a frame would each read and shuffle it for themselves.
    Together they share that work, and still read only the columns that they need. The frames run
    as they were written if the optimiser fails, or splits a shuffle into two that can differ."""
    together = collections_to_expr(frames)
    try:
        optimised = _blocks_of(together.optimize())
    except (KeyError, ValueError):  # as it does after categorize
        return _blocks_of(together.lower_completely())
    if _in_step(optimised) and _n_shuffles(optimised) < 2:
        return optimised
    written = _blocks_of(together.lower_completely())
    is_sound = _in_step(optimised) and _n_shuffles(optimised) <= _n_shuffles(written)
    return optimised if is_sound else written


def _array_blocks(values: Data) -> Blocks:
    if not is_lazy(values):
        if not (is_frame(values) or isinstance(values, list | tuple)):
            values = np.asanyarray(values)
            if not values.ndim:
                raise ValueError(
                    f"each argument must have a value for every row, not just {values}"
                )
        return Blocks([values], (len(values),))
    whole_rows = values.rechunk({1: -1}) if values.numblocks[1:] > (1,) else values
    # Unoptimised, so that work that X and y share is done once.
    parts = list(whole_rows.to_delayed(optimize_graph=False).ravel())
    lengths = None if np.isnan(values.shape[0]) else values.chunks[0]
    return Blocks(parts, lengths, _shuffles_in(values.dask))


def _in_step(arguments: list[Blocks]) -> bool:
    """Whether none is shuffled, or all follow the shuffles of one, which others only add to."""
    shuffles = [blocks.shuffles for blocks in arguments]
    shared = frozenset.intersection(*shuffles)
    return shared in shuffles if shared else not any(shuffles)


def _has_labels(part: Data) -> bool:
    """Whether a part's index identifies its rows; a merge only numbers them."""
    index = index_of(part)
    if index is None or not index.is_unique:
        return False
    return any(index.names) or not np.array_equal(index, np.arange(len(index))) or not len(index)


def _rows(part: Data, start: int, stop: int) -> Data:
    return (part.iloc if hasattr(part, "iloc") else part)[start:stop]


def _aligned(arguments: dict[str, Blocks]) -> list[Run]:
    """Cut wherever any argument is cut."""
    (lengths,) = dask.compute(
        [b.lengths or [dask.delayed(len)(part) for part in b.parts] for b in arguments.values()]
    )
    edges = [np.cumsum([0, *sizes]) for sizes in lengths]
    for name, ends in zip(arguments, edges, strict=True):
        if ends[-1] != edges[0][-1]:
            raise ValueError(f"X has {edges[0][-1]} rows but {name} has {ends[-1]}")

    def piece(blocks: Blocks, ends: Any, start: int, stop: int) -> Any:
        i = np.searchsorted(ends, start, "right") - 1
        if not is_lazy(blocks.parts[i]):
            return dask.delayed(_rows(blocks.parts[i], start, stop), traverse=False)
        if (start, stop) == (ends[i], ends[i + 1]):
            return blocks.parts[i]
        return dask.delayed(_rows)(blocks.parts[i], int(start - ends[i]), int(stop - ends[i]))

    return [
        (
            int(start),
            [
                piece(blocks, ends, start, stop)
                for blocks, ends in zip(arguments.values(), edges, strict=True)
            ],
        )
        for start, stop in itertools.pairwise(np.unique(np.concatenate(edges)))
    ]


def _on_block(work: Callable[..., Any], place: str, in_step: bool, *parts: Data) -> Any:
    if len(set(map(len, parts))) > 1:
        raise Misaligned
    if not (in_step or all(map(_has_labels, parts))):  # labels are compared, as in memory
        raise ValueError(OUT_OF_STEP)
    with threads(1):  # Dask already gives each core a task
        try:
            return work(*parts)
        except ValueError as error:
            raise ValueError(f"in {place}, {error}") from None


def _merge(combine: Callable[[Any, Any], Any], *results: Any) -> Any:
    return functools.reduce(combine, results)


class LazyRows:
    """X, y and any weights, of which one or more are Dask collections."""

    def __init__(self, X: Data, y: Data, weights: Data) -> None:
        named = {"X": X, "y": y} | ({} if weights is None else {"weights": weights})
        named = {name: unwrapped(values) for name, values in named.items()}
        frames = {n: v for n, v in named.items() if is_lazy(v) and not isinstance(v, da.Array)}
        cut = dict(zip(frames, _frame_blocks(list(frames.values())) if frames else (), strict=True))
        self._arguments = {name: cut.get(name) or _array_blocks(named[name]) for name in named}
        blocks = list(self._arguments.values())
        self._in_step = _in_step(blocks)
        if not self._in_step and any(n not in frames and index_of(named[n]) is None for n in named):
            raise ValueError(OUT_OF_STEP)
        self._runs: list[Run] | None = None
        # Such blocks usually come from one source, and measuring them would read it twice.
        if all(b.lengths is None for b in blocks) and len({len(b.parts) for b in blocks}) == 1:
            self._runs = [
                (None, list(parts)) for parts in zip(*(b.parts for b in blocks), strict=True)
            ]

    def reduce(self, work: Callable[..., Any], combine: Callable[[Any, Any], Any]) -> Any:
        """Apply work(X, y[, weights]) to each run of rows, and combine the results in a tree."""
        if self._runs is not None:
            with suppress(Misaligned):
                return self._reduce(self._runs, work, combine)
        self._runs = _aligned(self._arguments)
        return self._reduce(self._runs, work, combine)

    def _reduce(
        self, runs: list[Run], work: Callable[..., Any], combine: Callable[[Any, Any], Any]
    ) -> Any:
        if not runs:
            raise ValueError("X has no rows; a fit needs at least one")
        level = [
            dask.delayed(_on_block)(
                work,
                f"block {i}" if start is None else f"the block that starts at row {start}",
                self._in_step,
                *parts,
            )
            for i, (start, parts) in enumerate(runs)
        ]
        while len(level) > 1:
            level = [
                dask.delayed(_merge)(combine, *level[i : i + FAN_IN])
                for i in range(0, len(level), FAN_IN)
            ]
        return level[0].compute()
