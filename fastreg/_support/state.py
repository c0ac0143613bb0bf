"""Pickled state: builtin types only, under a format number."""

from typing import Any

import numpy as np

from .migrations import MIGRATIONS

FORMAT = 2


def plain(value: Any) -> Any:
    """Replace arrays, at any depth, by dictionaries of little-endian bytes, or of objects."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        return {"dtype": value.dtype.kind, "items": value.tolist()}
    if isinstance(value, np.ndarray):
        dtype = value.dtype.newbyteorder("<")
        return {"dtype": dtype.str, "shape": value.shape, "bytes": value.astype(dtype).tobytes()}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def restored(value: Any) -> Any:
    """Undo `plain`. The arrays are read-only."""
    if not isinstance(value, dict):
        return value
    if "items" in value:
        items = np.fromiter(value["items"], object, len(value["items"]))
        return read_only(items.astype(value["dtype"]))
    if "bytes" in value:
        return read_only(
            np.frombuffer(value["bytes"], value["dtype"]).reshape(value["shape"]).copy()
        )
    return {key: restored(item) for key, item in value.items()}


def read_only(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    return array


def pack(fields: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, **plain(fields)}


def unpack(state: dict[str, Any]) -> dict[str, Any]:
    if state["format"] > FORMAT:
        raise ValueError(
            f"this pickle has format {state['format']}, and this release reads up to {FORMAT}; "
            "upgrade fastreg"
        )
    fields = {key: restored(item) for key, item in state.items() if key != "format"}
    for version in range(state["format"], FORMAT):
        MIGRATIONS[version](fields)
    return fields
