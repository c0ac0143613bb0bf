"""The labels of many fits, in the type that their own library gave them, so that they join back."""

import io
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ._arrays import library_of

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
        import pyarrow as pa

        return pa.ipc.open_stream(self._state["pyarrow"]).read_all().column(0)

    def state(self) -> State:
        if self._state is not None:
            return self._state
        libraries, stream = library_of(self.native), io.BytesIO()
        if "pandas" in libraries:
            return {"pandas": _pandas_state(self.native)}
        if "polars" in libraries:
            self.native.to_frame().write_ipc_stream(stream)
            return {"polars": stream.getvalue()}
        import pyarrow as pa

        table = pa.table({"key": self.native})
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        return {"pyarrow": stream.getvalue()}


def _pandas_state(values: Any) -> State:
    """pandas need not have pyarrow beside it, so each of its types is taken apart here."""
    import pandas as pd

    if isinstance(values, pd.MultiIndex):
        levels = [values.get_level_values(i) for i in range(values.nlevels)]
        return {"levels": dict(enumerate(map(_pandas_state, levels)))}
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
    state["type"] = str(dtype)
    if isinstance(dtype, pd.PeriodDtype):
        return state | {"ordinals": cells.asi8}
    if isinstance(dtype, pd.DatetimeTZDtype):
        return state | {"utc": cells.tz_convert(None).to_numpy()}
    if isinstance(dtype, np.dtype):
        return state | {"cells": values.to_numpy()}
    return state | {"cells": values.to_numpy(object, na_value=None)}


def _pandas_from(state: State) -> Any:
    import pandas as pd

    if "levels" in state:
        return pd.MultiIndex.from_arrays(list(map(_pandas_from, state["levels"].values())))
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
    else:
        cells = state["utc"] if "utc" in state else state["cells"]
        values = pd.Series(cells, dtype=cells.dtype, copy=True)
        values = values.dt.tz_localize("UTC") if "utc" in state else values
        with suppress(TypeError, NotImplementedError):  # a few types cannot be read from a name
            values = values.astype(state["type"])
    values.name = state["name"]
    return pd.Index(values, dtype=values.dtype) if state["is_index"] else values
