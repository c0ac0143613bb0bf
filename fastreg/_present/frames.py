"""Results as pandas, polars or pyarrow frames. Imported only when one is asked for."""

from typing import Any

import narwhals.stable.v2 as nw

from .._data.labels import Labels
from .._support.types import Matrix


def _key_frame(name: str, keys: Labels | Matrix, backend: Any) -> Any:
    if isinstance(keys, Labels):
        frame = nw.from_native(keys.native, series_only=True).alias(name).to_frame()
        if frame.implementation == backend:
            return frame
        convert = frame.to_polars if backend.is_polars() else frame.to_arrow
        return nw.from_native(frame.to_pandas() if backend.is_pandas() else convert())
    has_common_unit = keys.dtype.str[-3:-1] in ("ms", "us", "ns") or keys.dtype == "M8[D]"
    if keys.dtype.kind in "mM" and not has_common_unit:
        keys = keys.astype(f"{keys.dtype.kind}8[ms]")
    # From a list, the backend infers the type of objects.
    return nw.from_dict({name: keys.tolist() if keys.dtype.kind in "OT" else keys}, backend=backend)


def frame_of(
    columns: dict[str, Matrix],
    backend: str,
    keys: dict[str, Labels | Matrix] | None = None,
    index: Labels | None = None,
) -> Any:
    """A frame of these columns, after any keys. pandas marks a gap with NaN, and has an index;
    the others have null."""
    frame = nw.from_dict(columns, backend=backend)  # type: ignore[arg-type]
    library = frame.implementation
    if not library.is_pandas():
        frame = frame.with_columns(nw.selectors.by_dtype(nw.Float64).fill_nan(None))
    if keys:
        parts = [_key_frame(name + "_" * (name in columns), keys[name], library) for name in keys]
        frame = nw.concat([*parts, frame], how="horizontal")
    native = frame.to_native()
    return native.set_axis(index.native.copy()) if index and library.is_pandas() else native
