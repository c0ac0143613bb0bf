"""Least squares inside Numba's ``@njit`` functions, with the statuses that it returns."""

# Numba's decorators have no annotations.
# mypy: allow-untyped-decorators

import ctypes
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite.binding import add_symbol
from numba import typeof, types
from numba.core.errors import TypingError
from numba.extending import get_cython_function_address, overload, register_jitable
from numba.np.numpy_support import as_dtype

from ._support.types import Array, Matrix
from .cython_api import BAD_ARGUMENT, NEGATIVE_WEIGHT, NO_ROWS, NOT_FINITE, OK, RANK_DEFICIENT

__all__ = [
    "BAD_ARGUMENT",
    "NEGATIVE_WEIGHT",
    "NOT_FINITE",
    "NO_ROWS",
    "OK",
    "RANK_DEFICIENT",
    "ols",
]

_Result: TypeAlias = tuple[Array, Array, float, int]
_Compiled: TypeAlias = Callable[..., Any]  # what an overload gives Numba for some argument types

_INT, _SIZE, _POINTER = types.intc, types.intp, types.voidptr
_CTYPES = {_INT: ctypes.c_int, _SIZE: ctypes.c_ssize_t, _POINTER: ctypes.c_void_p}


def ols(X: Matrix, y: Matrix, weights: Matrix | None = None, intercept: bool = True) -> _Result:
    """Fit by least squares on the calling thread, in compiled code or from Python.

    Parameters
    ----------
    X : array of shape (m, n) or (m,)
        Like `y` and `weights`, it is read in place, in any layout and real dtype that Numba has.
    y : array of shape (m,)
    weights : array of shape (m,), optional
        Inverse variances. A zero leaves its row out.
    intercept : bool
        Whether to fit a constant, which then comes first.

    Returns
    -------
    coef, stderr : arrays of shape (n + intercept,)
    rss : float
        The weighted sum of squared residuals.
    status : int
        `OK`; or `RANK_DEFICIENT`, where aliased terms have 0 with a NaN standard error. With any
        other status the results are NaN. `BAD_ARGUMENT` means that the lengths differ, or that
        there are over 10,000 columns: Numba can lose an exception that is raised in a ``prange``.

    Examples
    --------
    >>> from fastreg.numba import OK, ols
    >>> import numpy as np
    >>> coef, stderr, rss, status = ols(np.array([0, 1, 2]), np.array([1, 3, 5]))
    >>> coef, status == OK
    (array([1., 2.]), True)
    """
    _check_types(typeof(X), typeof(y), typeof(weights), TypeError)
    return _fit(X, y, weights, intercept)


@overload(ols)
def _compile_ols(X: Any, y: Any, weights: Any = None, intercept: Any = True) -> _Compiled:
    _check_types(X, y, weights, TypingError)

    def compiled(X: Any, y: Any, weights: Any = None, intercept: Any = True) -> _Result:
        return _fit(X, y, weights, intercept)

    return compiled


def _check_types(X: Any, y: Any, weights: Any, error: type[Exception]) -> None:
    arguments = [("X", X, (1, 2)), ("y", y, (1,))]
    if not (weights is None or isinstance(weights, types.NoneType | types.Omitted)):
        arguments.append(("weights", _unless_none(weights), (1,)))
    for name, array, dimensions in arguments:
        if not (
            isinstance(array, types.Array)
            and isinstance(array.dtype, types.Float | types.Integer | types.Boolean)
            and array.ndim in dimensions
        ):
            shapes = " or ".join(f"{n}-D" for n in dimensions)
            raise error(f"{name} must be a {shapes} array of real numbers, not {array}")


def _unless_none(numba_type: Any) -> Any:
    return numba_type.type if isinstance(numba_type, types.Optional) else numba_type


def _type_number(array: Matrix) -> int:
    return array.dtype.num


@overload(_type_number)
def _compile_type_number(array: Any) -> _Compiled:
    number = as_dtype(_unless_none(array).dtype).num

    def compiled(array: Any) -> int:
        return number

    return compiled


def _bind(name: str, *signature: Any) -> Callable[..., int]:
    """A function of cython_api, given its result's type and its arguments'. Compiled code calls
    it by name, as an address would be wrong in the next process to load that code from a cache."""
    address, symbol = get_cython_function_address("fastreg.cython_api", name), f"fastreg_{name}"
    add_symbol(symbol, address)
    by_name = types.ExternalFunction(symbol, signature[0](*signature[1:]))
    by_address = ctypes.CFUNCTYPE(*(_CTYPES[kind] for kind in signature))(address)

    def function(*arguments: Any) -> int:
        return by_address(*arguments)

    overload(function)(lambda *arguments: lambda *arguments: by_name(*arguments))
    return function


_COLUMN = _SIZE, _INT, _SIZE  # an address, a type number and a stride
_workspace_size = _bind("workspace_size", _SIZE, _SIZE, _SIZE)
_solve = _bind(
    "_solve_any_dtype",
    *(_INT, _SIZE, _SIZE),  # the status; the rows and columns
    *(*_COLUMN, _SIZE, *_COLUMN, *_COLUMN, _INT),  # X, y, the weights and the intercept
    *(_POINTER, _POINTER, _SIZE, _POINTER, _POINTER, _SIZE),  # the outputs and the workspace
)


@register_jitable
def _column(array: Matrix) -> tuple[int, int, int]:
    return int(np.intp(array.ctypes.data)), _type_number(array), array.strides[0]


@register_jitable
def _fit(X: Matrix, y: Matrix, weights: Matrix | None, intercept: bool) -> _Result:
    n_rows, n_columns = len(X), X.shape[-1] if X.ndim == 2 else 1
    n_constants = 1 if intercept else 0
    p = n_constants + n_columns
    outputs = np.full(2 * p + 1, np.nan)
    coef, stderr, rss = outputs[:p], outputs[p:-1], outputs[-1:]
    n_workspace = _workspace_size(n_rows, n_columns)
    if n_workspace < 0 or len(y) != n_rows or (weights is not None and len(weights) != n_rows):
        return coef, stderr, np.nan, BAD_ARGUMENT
    workspace = np.empty(n_workspace)
    weighting = (0, 0, 0) if weights is None else _column(weights)
    problem = n_rows, n_columns, *_column(X), X.strides[-1], *_column(y), *weighting, n_constants
    # Numba frees an array after its last use. `.ctypes` keeps it alive, as an address would not.
    status = _solve(
        *problem, coef.ctypes, rss.ctypes, 0, stderr.ctypes, workspace.ctypes, n_workspace
    )
    return coef, stderr, rss[0], status
