"""SciPy's sparse matrices and arrays, which are never made dense."""

import sys

import numpy as np

from .._native import Columns, SparseRows
from .._support.types import Data


def is_sparse(values: Data) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return bool(sparse and sparse.issparse(values))


def has_sparse_rows(columns: Columns) -> bool:
    return any(isinstance(array, SparseRows) for array in columns.arrays)


def from_sparse(matrix: Data, label: str) -> Columns:
    """CSR of float64 or float32 is read in place. Anything else is copied to that."""
    if matrix.ndim > 2:
        raise ValueError(f"{label} must have one or two dimensions, not shape {matrix.shape}")
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"{label} must hold real numbers, not {matrix.dtype}")
    rows = (matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix).tocsr()
    if rows.dtype not in (np.float64, np.float32):
        if not rows.has_canonical_format:  # repeated cells add up in their own dtype
            rows = rows.copy()
            rows.sum_duplicates()
        rows = type(rows)((rows.data.astype(np.float64), rows.indices, rows.indptr), rows.shape)
    columns = Columns(label, (SparseRows(rows),))
    columns.flat = matrix.ndim == 1
    return columns
