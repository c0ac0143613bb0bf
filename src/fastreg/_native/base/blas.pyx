"""By-value wrappers for BLAS and LAPACK, on finite, non-empty matrices, by rows unless stated.

Two threads inside multi-threaded OpenBLAS calls can corrupt each other's results (OpenBLAS
issues 5620 and 5836), so every call that is large enough to be threaded holds one lock.
"""

import os

from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdlib cimport calloc, free, malloc
from scipy.linalg.cython_blas cimport dgemm, dsyrk, dtrsm
from scipy.linalg.cython_lapack cimport (
    dgelsd, dgeqp3, dgesvd, dormqr, dpotrf, dsterf, dtrtri, zgelsd,
)

from .tuning cimport UNTHREADED_BLAS_CELLS

ctypedef int blas_int

cdef extern from "Python.h" nogil:
    ctypedef struct PyThreadState:
        pass
    PyThreadState* PyGILState_GetThisThreadState()
    PyThreadState* attached_state "_PyThreadState_UncheckedGet"()
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState* state)
    unsigned long PyThread_get_thread_ident()


# A signal handler or a finaliser may fit while its own thread has the lock, so it is re-entrant.
cdef struct Lock:
    PyThread_type_lock mutex
    unsigned long owner
    int depth


cdef Lock lock
cdef double ONE = 1


def reset():
    global lock
    lock = Lock(PyThread_allocate_lock(), 0, 0)
    if not lock.mutex:
        raise MemoryError


reset()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=reset)


cdef void acquire() noexcept nogil:
    """The lock's owner may need the GIL to finish, so a caller that holds the GIL lets go of it
    while it waits."""
    cdef PyThreadState* state
    if lock.owner != PyThread_get_thread_ident():
        if not PyThread_acquire_lock(lock.mutex, NOWAIT_LOCK):
            state = PyGILState_GetThisThreadState()
            state = PyEval_SaveThread() if state and state == attached_state() else NULL
            PyThread_acquire_lock(lock.mutex, WAIT_LOCK)
            if state:
                PyEval_RestoreThread(state)
        lock.owner = PyThread_get_thread_ident()
    lock.depth += 1


cdef void release() noexcept nogil:
    lock.depth -= 1
    if not lock.depth:
        lock.owner = 0
        PyThread_release_lock(lock.mutex)


def locked(function, *arguments, **options):
    """Call a function of NumPy's or SciPy's under the lock."""
    acquire()
    try:
        return function(*arguments, **options)
    finally:
        release()


cdef void add_gram(
    const double* z, size n_rows, size pitch, size p, size q, double* gram
) noexcept nogil:
    """gram[:p, :q] += Z[:, :p]ᵀZ, upper triangle, for Z stored by columns."""
    cdef blas_int m = n_rows, ldz = pitch, n = p, k = q - p, ldg = q
    cdef double* terms = <double*>z
    acquire()
    dsyrk("L", "T", &n, &m, &ONE, terms, &ldz, &ONE, gram, &ldg)
    if k:
        dgemm(
            "T", "N", &k, &n, &m, &ONE, terms + p * pitch, &ldz, terms, &ldz, &ONE, gram + p, &ldg
        )
    release()


cdef bint factor_and_invert(double* rows, size pitch, size p, size q, size inverse) noexcept nogil:
    """[G, B | ·] ↦ [R, R⁻ᵀB | R⁻ᵀ] with G = RᵀR. False if G is not positive definite."""
    cdef blas_int n = p, k = q - p, ld = pitch, info
    cdef size i, j
    acquire()
    dpotrf("L", &n, rows, &ld, &info)
    if info == 0:
        if k:
            dtrsm("R", "L", "T", "N", &k, &n, &ONE, rows, &ld, rows + p, &ld)
        for i in range(p):
            for j in range(pitch - inverse):
                rows[i * pitch + inverse + j] = rows[j * pitch + i] if j <= i else 0
        dtrtri("U", "N", &n, rows + inverse, &ld, &info)
    release()
    return info == 0


cdef inline blas_int gelsd(
    double* a, double* b, blas_int m, blas_int n, blas_int k, bint is_complex, double rcond,
    double* values, double* work, blas_int n_work, double* real_work, blas_int* int_work,
) noexcept nogil:
    cdef blas_int ldb = max(m, n), rank = 0, info
    if is_complex:
        zgelsd(
            &m, &n, &k, <double complex*>a, &m, <double complex*>b, &ldb, values, &rcond, &rank,
            <double complex*>work, &n_work, real_work, int_work, &info,
        )
    else:
        dgelsd(&m, &n, &k, a, &m, b, &ldb, values, &rcond, &rank, work, &n_work, int_work, &info)
    return UNCONVERGED if info else rank


cdef inline bint lock_for(size n_cells) noexcept nogil:
    """Take the lock, unless the matrices are too small for OpenBLAS to use threads."""
    if n_cells > UNTHREADED_BLAS_CELLS:
        acquire()
    return n_cells > UNTHREADED_BLAS_CELLS


cdef int svd_solve(
    double* a, double* b, size n_rows, size n_columns, size n_targets, bint is_complex,
    double rcond, double* values,
) noexcept nogil:
    """Overwrite b, which has max(n_rows, n_columns) rows, with the truncated-SVD solution.
    Both are stored by columns, and a is destroyed. Return the rank or a Failure."""
    cdef double[2] n_work
    cdef double n_real = 0
    cdef blas_int n_int, rank
    gelsd(
        a, b, n_rows, n_columns, n_targets, is_complex, rcond, values, n_work, -1, &n_real, &n_int
    )
    cdef size n_first = <size>n_work[0] * (2 if is_complex else 1), n_second = <size>n_real
    cdef double* work = <double*>malloc((n_first + n_second + n_int) * sizeof(double))
    if not work:
        return OUT_OF_MEMORY
    cdef bint has_lock = lock_for(max(n_rows, n_columns) * (min(n_rows, n_columns) + n_targets))
    rank = gelsd(
        a, b, n_rows, n_columns, n_targets, is_complex, rcond, values, work, <blas_int>n_work[0],
        work + n_first, <blas_int*>(work + n_first + n_second),
    )
    if has_lock:
        release()
    free(work)
    return rank


cdef bint solve_underdetermined(
    double* a, double* b, size n_rows, size n_columns, size n_targets
) noexcept nogil:
    """With aᵀP = QR, the shortest solution is QR⁻ᵀPᵀb. Each target is a row of n_columns cells:
    its values and zeros, then its solution. Destroy a. False if out of memory."""
    cdef blas_int n = n_columns, r = n_rows, k = n_targets, info
    cdef blas_int n_work = 66 * (max(r, k) + 66)
    cdef size t, i
    cdef double* tau = <double*>calloc(2 * r + n_work, sizeof(double))
    if not tau:
        return False
    cdef blas_int* pivots = <blas_int*>(tau + r)
    cdef double* work = tau + 2 * r
    cdef bint has_lock = lock_for(n_columns * (n_rows + n_targets))
    dgeqp3(&n, &r, a, &n, pivots, tau, work, &n_work, &info)
    for t in range(n_targets):
        for i in range(n_rows):
            work[i] = b[t * n_columns + pivots[i] - 1]
        for i in range(n_rows):
            b[t * n_columns + i] = work[i]
    dtrsm("L", "U", "T", "N", &r, &k, &ONE, a, &n, b, &n)
    dormqr("L", "N", &n, &k, &r, a, &n, tau, b, &n, work, &n_work, &info)
    if has_lock:
        release()
    free(tau)
    return True


cdef bint tridiagonal_eigenvalues(double* diagonal, double* beside, size n) noexcept nogil:
    """Overwrite the diagonal with the eigenvalues, rising. False if unconverged."""
    cdef blas_int order = n, info
    dsterf(&order, diagonal, beside, &info)
    return info == 0


cdef int svd_values(double* a, size n_rows, size n_columns, double* values) noexcept nogil:
    """Destroy a. Return 0 or a Failure."""
    cdef blas_int m = n_columns, n = n_rows, one = 1, n_work = 67 * (m + n), info
    cdef double* work = <double*>malloc(n_work * sizeof(double))
    if not work:
        return OUT_OF_MEMORY
    cdef bint has_lock = lock_for(n_rows * n_columns)
    dgesvd("N", "N", &m, &n, a, &m, values, NULL, &one, NULL, &one, work, &n_work, &info)
    if has_lock:
        release()
    free(work)
    return UNCONVERGED if info else 0
