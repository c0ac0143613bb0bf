# Float64 operations on vectors that are padded to whole lanes, too short to be worth a BLAS call.


cdef void axpy(double* total, double gain, const double* part, Py_ssize_t n) noexcept nogil:
    """total += gain · part, in the padding too."""
    cdef Py_ssize_t i
    for i from 0 <= i < n by LANES:
        v_store(total + i, v_fma(v_splat(gain), v_load(part + i), v_load(total + i)))


cdef double plain_dot(const double* u, const double* v, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j, stop = n - n % (4 * LANES)
    cdef vec[4] sums
    for j in range(4):
        sums[j] = v_zero()
    for i from 0 <= i < stop by 4 * LANES:
        for j in range(4):
            sums[j] = v_fma(v_load(u + i + j * LANES), v_load(v + i + j * LANES), sums[j])
    for i from stop <= i < n by LANES:
        j = min(n - i, LANES)
        sums[0] = v_fma(v_load_first(u + i, j), v_load_first(v + i, j), sums[0])
    return v_sum(v_add(v_add(sums[0], sums[1]), v_add(sums[2], sums[3])))
