"""Choose the kernels for this CPU, or those that FASTREG_KERNELS names."""

import os
from importlib import import_module
from importlib.util import find_spec

from cpython.pycapsule cimport PyCapsule_GetPointer

from ..base.simd cimport cpu_level

available = tuple(
    name for name in ("baseline", "avx2", "avx512")[:cpu_level() + 1]
    if find_spec(f"fastreg._native.kernels.{name}")  # a universal macOS build has only the first
)
variant = os.environ.get("FASTREG_KERNELS") or available[len(available) - 1]
if variant not in available:
    raise ValueError(f"FASTREG_KERNELS is {variant!r}, but this CPU runs only {available}")

capsule = import_module(f"fastreg._native.kernels.{variant}").capsule
kernels = (<Kernels*>PyCapsule_GetPointer(capsule, NULL))[0]
