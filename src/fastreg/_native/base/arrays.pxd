# NumPy arrays as plain memory.

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport isfinite
from libc.string cimport memcpy

from .arena cimport MAX_LANES, Arena, arena_at
from .tuning cimport L2_CELLS


cdef inline double* cells(cnp.ndarray array) noexcept:
    return <double*>array.data


cdef inline cnp.ndarray doubles(values):
    """As a C-ordered float64 array, which is `values` itself if it is one."""
    return cnp.PyArray_FROMANY(values, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_IN_ARRAY)


cdef inline cnp.ndarray zeros(cnp.npy_intp n):
    return cnp.PyArray_ZEROS(1, &n, cnp.NPY_DOUBLE, 0)


cdef inline cnp.ndarray blank(cnp.npy_intp n_rows, cnp.npy_intp n_columns=-1):
    """An uninitialised vector or matrix."""
    cdef cnp.npy_intp[2] shape = [n_rows, n_columns]
    return cnp.PyArray_EMPTY(1 if n_columns < 0 else 2, shape, cnp.NPY_DOUBLE, 0)


cdef inline cnp.ndarray copy_of(const double* values, Py_ssize_t n):
    cdef cnp.ndarray array = blank(n)
    memcpy(array.data, values, n * sizeof(double))
    return array


cdef inline int copy_into(double* out, values, Py_ssize_t n) except -1:
    memcpy(out, cells(doubles(values).reshape(n)), n * sizeof(double))
    return 0


cdef inline bint all_finite(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if not isfinite(values[i]):
            return False
    return True


cdef inline bint is_finite(cnp.ndarray array) noexcept:
    """Of a contiguous array of float64 or complex128."""
    return all_finite(cells(array), cnp.PyArray_NBYTES(array) // sizeof(double))


cdef inline object allocate(Arena* arena):
    """Give memory to an arena that has measured its pieces, and return the owner to hold on to.
    Bytes are the quickest object to make, but NumPy asks for huge pages for large sizes."""
    cdef Py_ssize_t n = arena.used + MAX_LANES
    cdef bint is_large = n > L2_CELLS
    owner = blank(n) if is_large else <object>PyBytes_FromStringAndSize(NULL, n * sizeof(double))
    arena[0] = arena_at((<cnp.ndarray>owner).data if is_large else PyBytes_AS_STRING(owner))
    return owner
