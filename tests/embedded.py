"""`cython_api.solve` through ctypes, which needs no compiler."""

import ctypes
from types import SimpleNamespace

import numpy as np

from fastreg import cython_api

SIZE, POINTER = ctypes.c_ssize_t, ctypes.c_void_p
DATA = POINTER, SIZE, SIZE, POINTER, SIZE, POINTER, SIZE  # X, y and weights, with strides


def load(name, signature):
    capsule = ctypes.py_object(cython_api.__pyx_capi__[name])
    get_name = ctypes.PYFUNCTYPE(POINTER, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    get_pointer = ctypes.PYFUNCTYPE(POINTER, ctypes.py_object, POINTER)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return signature(get_pointer(capsule, get_name(capsule)))


def embedded_ols(X, y, intercept=True, holding_the_gil=False):
    kind = ctypes.PYFUNCTYPE if holding_the_gil else ctypes.CFUNCTYPE
    workspace_size = load("workspace_size", kind(SIZE, SIZE, SIZE))
    solve = load("solve", kind(ctypes.c_int, SIZE, SIZE, *DATA, ctypes.c_int, *[POINTER] * 5, SIZE))
    X, y = np.ascontiguousarray(X, float), np.ascontiguousarray(y, float)
    m, n = X.shape
    coef, stderr = np.empty((2, n + intercept))
    rank, work = np.empty(1, np.intp), np.empty(workspace_size(m, n))
    data = X.ctypes, n, 1, y.ctypes, 1, None, 0
    outputs = coef.ctypes, None, rank.ctypes, stderr.ctypes
    status = solve(m, n, *data, intercept, *outputs, work.ctypes, len(work))
    return SimpleNamespace(status=status, coef=coef, stderr=stderr, rank=rank[0])
