"""The labels of many fits, in the type that their own library gave them, so that they join back."""

import io
import re
from contextlib import suppress
from datetime import timedelta, timezone
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import library_of

State = dict[Any, Any]


class Labels:
    """A pandas index or series, a polars series, or a pyarrow chunked array.

    Its pickled state has builtin types only, and the library is not imported until it is used.
    """

    def __init__(self, native: Any = None, state: State | None = None) -> None:
        self._state = state
        if native is not None:
            self.native = native

    @cached_property
    def native(self) -> Any:
        assert self._state is not None
        if "pandas" in self._state:
            return _pandas_from(self._state["pandas"])
        if "polars" in self._state:
            import polars as pl

            return pl.read_ipc_stream(self._state["polars"]).to_series()
        return _arrow_from(self._state["pyarrow"])

    def state(self) -> State:
        if self._state is not None:
            return self._state
        libraries, stream = library_of(self.native), io.BytesIO()
        if "pandas" in libraries:
            return {"pandas": _pandas_state(self.native)}
        if "polars" in libraries:
            self.native.to_frame().write_ipc_stream(stream)
            return {"polars": stream.getvalue()}
        return {"pyarrow": _arrow_state(self.native)}


def _arrow_state(values: Any) -> bytes:
    import pyarrow as pa

    table, stream = pa.table({"key": values}), io.BytesIO()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return stream.getvalue()


def _arrow_from(state: bytes) -> Any:
    import pyarrow as pa

    return pa.ipc.open_stream(state).read_all().column(0)


def _zone_state(zone: Any) -> State:
    """A fixed offset and its name, or else a name that pandas reads."""
    if isinstance(zone, timezone):
        return {"offset": zone.utcoffset(None).total_seconds(), "name": zone.tzname(None)}
    text = str(zone).replace(r"\\", "/")  # dateutil shows the repr of a path
    if place := re.search(r"^tzfile\('(.*zoneinfo/)?(.*)'\)$", text):
        return {"name": f"dateutil/{place[2]}"}
    return {"name": str(zone)}


def _in_zone(utc: Any, zone: State) -> Any:
    if "offset" in zone:
        fixed = timezone(timedelta(seconds=zone["offset"]))
        named = timezone(fixed.utcoffset(None), zone["name"])
        return utc.dt.tz_convert(fixed if fixed.tzname(None) == zone["name"] else named)
    with suppress(KeyError, TypeError, ValueError):  # in UTC they are still the same instants
        return utc.dt.tz_convert(zone["name"])
    return utc


def _pandas_state(values: Any) -> State:
    """pandas need not have pyarrow beside it, so each of its types is taken apart here."""
    import pandas as pd

    if isinstance(values, pd.MultiIndex):
        levels = dict(enumerate(map(_pandas_state, values.levels)))
        return {"levels": levels, "codes": np.array(values.codes)}
    state, dtype = {"name": values.name, "is_index": isinstance(values, pd.Index)}, values.dtype
    if isinstance(values, pd.RangeIndex):
        return state | {"range": (values.start, values.stop, values.step)}
    cells = values.array
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _pandas_state(dtype.categories)
        return state | {"codes": cells.codes, "categories": categories, "ordered": dtype.ordered}
    if isinstance(dtype, pd.IntervalDtype):
        ends = {"left": _pandas_state(cells.left), "right": _pandas_state(cells.right)}
        return state | ends | {"closed": dtype.closed}
    if isinstance(dtype, pd.ArrowDtype):
        return state | {"pyarrow": _arrow_state(cells)}
    state["type"] = str(dtype)
    if isinstance(values, pd.DatetimeIndex | pd.TimedeltaIndex):
        state["step"] = values.freqstr
    if isinstance(dtype, pd.PeriodDtype):
        return state | {"ordinals": cells.asi8}
    if isinstance(dtype, pd.DatetimeTZDtype):
        return state | {"utc": cells.tz_convert(None).to_numpy(), "zone": _zone_state(dtype.tz)}
    if isinstance(dtype, np.dtype):
        return state | {"cells": values.to_numpy()}
    return state | {"cells": values.to_numpy(object, na_value=None)}


def _pandas_from(state: State) -> Any:
    import pandas as pd

    if "levels" in state:
        levels = list(map(_pandas_from, state["levels"].values()))
        return pd.MultiIndex(levels, list(state["codes"]), names=[level.name for level in levels])
    if "range" in state:
        return pd.RangeIndex(*state["range"], name=state["name"])
    if "codes" in state:
        categories = _pandas_from(state["categories"])
        values = pd.Series(pd.Categorical.from_codes(state["codes"], categories, state["ordered"]))
    elif "closed" in state:
        left, right = _pandas_from(state["left"]), _pandas_from(state["right"])
        values = pd.Series(pd.arrays.IntervalArray.from_arrays(left, right, state["closed"]))
    elif "ordinals" in state:
        values = pd.Series(pd.arrays.PeriodArray(state["ordinals"], dtype=state["type"]))
    elif "pyarrow" in state:
        values = pd.Series(pd.arrays.ArrowExtensionArray(_arrow_from(state["pyarrow"])))
    elif "utc" in state:
        values = _in_zone(pd.Series(state["utc"], copy=True).dt.tz_localize("UTC"), state["zone"])
    else:
        values = pd.Series(state["cells"], dtype=state["cells"].dtype, copy=True)
        with suppress(TypeError, NotImplementedError):  # a few types cannot be read from a name
            values = values.astype(state["type"])
    values.name = state["name"]
    if not state["is_index"]:
        return values
    index = pd.Index(values, dtype=values.dtype)
    if state.get("step"):
        with suppress(ValueError):  # a name does not hold a calendar of holidays
            index.freq = state["step"]
    return index
