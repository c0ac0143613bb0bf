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

from .lp64 cimport blas_int

# The star replaces blas_int with SciPy's own, if it has one.
from scipy.linalg.cython_blas cimport *
from scipy.linalg.cython_lapack cimport (
    dgelsd, dgeqp3, dgeqrf, dgeqrt, dgesvd, dormqr, dsterf, dsytrd, dtrtri, zgelsd, zgeqp3, zgeqrf,
    zgeqrt, zgesvd, zpotrf, ztrtri, zunmqr,
)

from .tuning cimport QR_PANEL, RECURSIVE_QR_CELLS, RECURSIVE_QR_COLUMNS, UNTHREADED_BLAS_CELLS

ctypedef double complex cdouble

cdef extern from "Python.h" nogil:
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
    #endif
    """
    ctypedef struct PyThreadState:
        pass
    PyThreadState* PyGILState_GetThisThreadState()
    PyThreadState* attached_state "PyThreadState_GetUnchecked"()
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
cdef cdouble COMPLEX_ONE = 1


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


cdef inline blas_int gelsd(
    double* a, double* b, blas_int m, blas_int n, blas_int k, bint is_complex, double rcond,
    double* values, double* work, blas_int n_work, double* real_work, blas_int* int_work,
) noexcept nogil:
    cdef blas_int ldb = max(m, n), rank = 0, info
    if is_complex:
        zgelsd(
            &m, &n, &k, <cdouble*>a, &m, <cdouble*>b, &ldb, values, &rcond, &rank,
            <cdouble*>work, &n_work, real_work, int_work, &info,
        )
    else:
        dgelsd(&m, &n, &k, a, &m, b, &ldb, values, &rcond, &rank, work, &n_work, int_work, &info)
    return UNCONVERGED if info else rank


cdef inline bint lock_for(size n_cells) noexcept nogil:
    """Take the lock, unless the matrices are too small for OpenBLAS to use threads."""
    if n_cells > UNTHREADED_BLAS_CELLS:
        acquire()
    return n_cells > UNTHREADED_BLAS_CELLS


cdef inline void unlock(bint has_lock) noexcept nogil:
    if has_lock:
        release()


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
    unlock(has_lock)
    free(work)
    return rank


cdef bint tridiagonal_eigenvalues(double* diagonal, double* beside, size n) noexcept nogil:
    """Overwrite the diagonal with the eigenvalues, rising. False if unconverged."""
    cdef blas_int order = n, info
    dsterf(&order, diagonal, beside, &info)
    return info == 0


cdef bint gram_eigenvalues(Dense a, double* values) noexcept nogil:
    """Of aaᵀ for a real a, rising. False if out of memory or unconverged."""
    cdef blas_int m = a.n_rows, n = a.n_columns, ld = a.pitch, n_work = QR_PANEL * m, info
    cdef double* gram = <double*>malloc((a.n_rows * (m + 2) + n_work) * sizeof(double))
    cdef double zero = 0
    if not gram:
        return False
    cdef double* beside = gram + a.n_rows * m
    cdef bint has_lock = lock_for(a.n_rows * a.n_columns)
    dsyrk("L", "N", &m, &n, &ONE, a.cells, &ld, &zero, gram, &m)
    dsytrd("L", &m, gram, &m, values, beside, beside + m, beside + 2 * m, &n_work, &info)
    unlock(has_lock)
    cdef bint converged = tridiagonal_eigenvalues(values, beside, m)
    free(gram)
    return converged


cdef int svd_values(Dense a, double* values) noexcept nogil:
    """Destroy a. Return 0 or a Failure."""
    cdef blas_int m = a.n_rows, n = a.n_columns, ld = a.pitch, info
    cdef blas_int n_work = 12 * (m + n)  # which limits LAPACK to panels of 10, a tenth faster
    cdef double* work = <double*>malloc(3 * n_work * sizeof(double))
    if not work:
        return OUT_OF_MEMORY
    cdef bint has_lock = lock_for(a.n_rows * a.n_columns)
    if a.is_complex:
        zgesvd(
            "N", "N", &m, &n, <cdouble*>a.cells, &ld, values, NULL, &ld, NULL, &ld, <cdouble*>work,
            &n_work, work + 2 * n_work, &info,
        )
    else:
        dgesvd("N", "N", &m, &n, a.cells, &ld, values, NULL, &ld, NULL, &ld, work, &n_work, &info)
    unlock(has_lock)
    free(work)
    return UNCONVERGED if info else 0


cdef int factor_qr(Dense a, double* tau, size* order) noexcept nogil:
    """Overwrite a tall matrix with R and the reflectors I − τvvᴴ. Given room for the order of the
    columns, pivot them. Return 0 or a Failure."""
    cdef blas_int m = a.n_rows, n = a.n_columns, ld = a.pitch, n_work = 2 * QR_PANEL * (n + 1), info
    cdef blas_int panel = min(QR_PANEL, n, max(n // 8, 8))  # less, for a narrow matrix
    cdef size j, part, width = 1 + a.is_complex
    cdef double* work = <double*>calloc(2 * n_work + 3 * n, sizeof(double))
    if not work:
        return OUT_OF_MEMORY
    cdef cdouble* complex_work = <cdouble*>work
    cdef double* norms = work + 2 * n_work
    cdef blas_int* pivots = <blas_int*>(norms + 2 * n)
    cdef bint has_lock = lock_for(a.n_rows * a.n_columns)
    if order:
        if a.is_complex:
            zgeqp3(
                &m, &n, <cdouble*>a.cells, &ld, pivots, <cdouble*>tau, complex_work, &n_work, norms,
                &info,
            )
        else:
            dgeqp3(&m, &n, a.cells, &ld, pivots, tau, work, &n_work, &info)
        for j in range(n):
            order[j] = pivots[j] - 1
    elif (n < RECURSIVE_QR_COLUMNS if a.is_complex else a.n_rows * n < RECURSIVE_QR_CELLS):
        if a.is_complex:
            zgeqrf(&m, &n, <cdouble*>a.cells, &ld, <cdouble*>tau, complex_work, &n_work, &info)
        else:
            dgeqrf(&m, &n, a.cells, &ld, tau, work, &n_work, &info)
    else:  # its panels are matrix products, where those of geqrf are matrix-vector ones
        if a.is_complex:
            zgeqrt(
                &m, &n, &panel, <cdouble*>a.cells, &ld, complex_work, &panel,
                complex_work + panel * n, &info,
            )
        else:
            dgeqrt(&m, &n, &panel, a.cells, &ld, work, &panel, work + panel * n, &info)
        for j in range(n):  # τ is on the diagonal of each panel's block reflector
            for part in range(width):
                tau[j * width + part] = work[(j * panel + j % panel) * width + part]
    unlock(has_lock)
    free(work)
    return 0


cdef int reflect(Dense factored, double* tau, Dense b, bint adjoint) noexcept nogil:
    """Multiply b's first rows by the Q of `factor_qr`, or by Qᴴ. Return 0 or a Failure."""
    cdef blas_int m = factored.n_rows, n = factored.n_columns, k = b.n_columns, info
    cdef blas_int ld = factored.pitch, ldb = b.pitch
    # Short of work space, LAPACK reflects one vector at a time, which is faster for a few columns.
    cdef blas_int n_work = k if k < 8 else 66 * (k + 66)
    cdef double* work = <double*>malloc(2 * n_work * sizeof(double))
    if not work:
        return OUT_OF_MEMORY
    cdef bint has_lock = lock_for(factored.n_rows * (factored.n_columns + k))
    if b.is_complex:
        zunmqr(
            "L", "C" if adjoint else "N", &m, &k, &n, <cdouble*>factored.cells, &ld, <cdouble*>tau,
            <cdouble*>b.cells, &ldb, <cdouble*>work, &n_work, &info,
        )
    else:
        dormqr(
            "L", "T" if adjoint else "N", &m, &k, &n, factored.cells, &ld, tau, b.cells, &ldb, work,
            &n_work, &info,
        )
    unlock(has_lock)
    free(work)
    return 0


cdef void substitute(Dense upper, Dense b, bint adjoint) noexcept nogil:
    """Multiply b's first rows by R⁻¹ or R⁻ᴴ, for the R in the upper triangle."""
    cdef blas_int n = upper.n_columns, k = b.n_columns, ld = upper.pitch, ldb = b.pitch
    cdef char* form = "C" if adjoint else "N"
    cdef bint has_lock = lock_for(upper.n_columns * (upper.n_columns + k))
    if b.is_complex:
        ztrsm(
            "L", "U", form, "N", &n, &k, &COMPLEX_ONE, <cdouble*>upper.cells, &ld,
            <cdouble*>b.cells, &ldb,
        )
    else:
        dtrsm("L", "U", form, "N", &n, &k, &ONE, upper.cells, &ld, b.cells, &ldb)
    unlock(has_lock)


cdef bint invert(Dense upper) noexcept nogil:
    """Overwrite the upper triangle with its inverse. False if it has none."""
    cdef blas_int n = upper.n_columns, ld = upper.pitch, info
    cdef bint has_lock = lock_for(upper.n_rows * upper.n_columns)
    if upper.is_complex:
        ztrtri("U", "N", &n, <cdouble*>upper.cells, &ld, &info)
    else:
        dtrtri("U", "N", &n, upper.cells, &ld, &info)
    unlock(has_lock)
    return info == 0


cdef bint factor_hermitian(Dense gram) noexcept nogil:
    """Overwrite the upper triangle of a complex RᴴR with R. False if not positive definite."""
    cdef blas_int n = gram.n_columns, ld = gram.pitch, info
    cdef bint has_lock = lock_for(gram.n_rows * gram.n_columns)
    zpotrf("U", &n, <cdouble*>gram.cells, &ld, &info)
    unlock(has_lock)
    return info == 0
