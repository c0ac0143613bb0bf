# Finding the rows that count, and zeroing the others, with no branch that depends on a cell.

from libc.float cimport DBL_MAX
from libc.math cimport isinf


# Adjacent columns of a block.
cdef struct Sieve:
    double* cells
    Py_ssize_t n_columns
    Py_ssize_t pitch
    Py_ssize_t n_rows  # without the padding
    const double* weights  # NULL for ones
    double* kept  # a row's weight, or 0 unless that is positive and the whole row is finite


cdef inline vec judge_strip(Sieve sieve, Py_ssize_t i, int height) noexcept nogil:
    cdef vec[4] probes
    cdef vec weight, count = v_zero(), one = v_splat(1)
    cdef const double* cells
    cdef Py_ssize_t a, j
    for a in range(height):
        probes[a] = v_zero()
    for j in range(sieve.n_columns):
        cells = sieve.cells + j * sieve.pitch + i
        for a in range(height):  # 0 · x is NaN unless x is finite
            probes[a] = v_fma(v_load(cells + a * LANES), v_zero(), probes[a])
    for a in range(height):
        weight = one
        if sieve.weights:
            weight = v_load(sieve.weights + i + a * LANES)
            probes[a] = v_fma(weight, v_zero(), probes[a])
        elif height == 1:
            weight = v_if_less(lane_numbers(), v_splat(sieve.n_rows - i), one, v_zero())
        v_store(sieve.kept + i + a * LANES, v_if_less(probes[a], weight, weight, v_zero()))
        count = v_add(count, v_if_less(probes[a], weight, one, v_zero()))
    return count


cdef inline Py_ssize_t judge_rows(Sieve sieve, Prefetcher* ahead) noexcept nogil:
    """Fill in `kept`, and return how many rows count."""
    cdef Py_ssize_t i, whole = sieve.n_rows - sieve.n_rows % (STRIP * LANES)
    cdef vec count = v_zero()
    for i from 0 <= i < whole by STRIP * LANES:
        prefetch_step(ahead)
        count = v_add(count, judge_strip(sieve, i, STRIP))
    for i from whole <= i < sieve.n_rows by LANES:
        count = v_add(count, judge_strip(sieve, i, 1))
    return <Py_ssize_t>v_sum(count)


cdef inline void clear_strip(Sieve sieve, Py_ssize_t i, int height, vec* peaks) noexcept nogil:
    cdef vec[4] kept
    cdef vec x
    cdef double* cells
    cdef Py_ssize_t a, j
    for a in range(height):
        kept[a] = v_load(sieve.kept + i + a * LANES)
    for j in range(sieve.n_columns):
        cells = sieve.cells + j * sieve.pitch + i
        for a in range(height):
            x = v_load(cells + a * LANES)
            peaks[a] = v_max_number(v_mul(x, x), peaks[a])
            v_store(cells + a * LANES, v_if_less(v_zero(), kept[a], x, v_zero()))


cdef inline bint clear_rows(Sieve sieve, Prefetcher* ahead) noexcept nogil:
    """Zero the rows that do not count, and the padding. Returns whether a cell's square was
    infinite."""
    cdef Py_ssize_t i, whole = sieve.n_rows - sieve.n_rows % (STRIP * LANES)
    cdef vec[4] peaks = [v_zero(), v_zero(), v_zero(), v_zero()]
    for i from 0 <= i < whole by STRIP * LANES:
        prefetch_step(ahead)
        clear_strip(sieve, i, STRIP, peaks)
    for i from whole <= i < sieve.n_rows by LANES:
        clear_strip(sieve, i, 1, peaks)
    return isinf(v_sum(v_add(v_add(peaks[0], peaks[1]), v_add(peaks[2], peaks[3]))))


cdef Py_ssize_t count_with_weight(const double* weights, Py_ssize_t n_rows) noexcept nogil:
    """How many weights are positive or missing; or −1, if any is negative or infinite."""
    cdef Py_ssize_t i
    cdef vec weight, is_positive, count = v_zero(), faults = v_zero(), one = v_splat(1)
    for i from 0 <= i < n_rows by LANES:
        weight = v_load(weights + i)
        is_positive = v_if_less(v_zero(), weight, one, v_zero())
        count = v_add(count, v_if_less(weight, one, is_positive, one))
        faults = v_if_less(weight, v_zero(), one, v_if_less(v_splat(DBL_MAX), weight, one, faults))
    return -1 if v_sum(faults) else <Py_ssize_t>v_sum(count)


cdef bint has_uneven_gaps(Sieve sieve, Py_ssize_t first, Py_ssize_t k) noexcept nogil:
    """Whether in some row, some of the k cells from `first` are finite and others are not."""
    cdef Py_ssize_t i, j
    cdef vec probe, n_finite, uneven = v_zero(), one = v_splat(1)
    for i from 0 <= i < sieve.n_rows by LANES:
        n_finite = v_zero()
        for j in range(first, first + k):
            probe = v_mul(v_load(sieve.cells + j * sieve.pitch + i), v_zero())
            n_finite = v_add(n_finite, v_if_less(probe, one, one, v_zero()))
        uneven = v_fma(n_finite, v_sub(v_splat(k), n_finite), uneven)
    return v_sum(uneven) > 0
