# The vector operations of simd.h. Loads and stores need no alignment.

from libc.stdint cimport int32_t, uint8_t


cdef extern from "simd.h" nogil:
    ctypedef struct vec:
        pass

    enum:
        LANES
        N_REGISTERS

    vec v_load(const double* cells)
    vec v_load_floats(const float* cells)
    vec v_load_ints(const int32_t* cells)
    vec v_load_bytes(const uint8_t* cells)
    # The first n cells, 1 ≤ n ≤ LANES, then zeros; the rest are not touched.
    vec v_load_first(const double* cells, Py_ssize_t n)
    vec v_load_first_floats(const float* cells, Py_ssize_t n)
    void v_store(double* cells, vec a)
    void v_prefetch(const void* address)  # into the first-level cache
    void v_prefetch_far(const void* address)  # into the second
    vec v_splat(double value)

    vec v_add(vec a, vec b)
    vec v_sub(vec a, vec b)
    vec v_mul(vec a, vec b)
    vec v_div(vec a, vec b)
    vec v_sqrt(vec a)
    vec v_min(vec a, vec b)
    vec v_max(vec a, vec b)
    vec v_max_number(vec a, vec b)  # b where a is a quiet NaN
    vec v_fma(vec a, vec b, vec c)  # a·b + c, fused where the hardware can
    vec v_product_minus(vec a, vec b, vec c)  # a·b − c with the product exact, for c ≈ a·b
    vec v_if_less(vec a, vec b, vec x, vec y)  # x if a < b else y
    vec v_if_bits(unsigned bits, vec x, vec y)  # in lane i, x if bit i is set, else y
    vec v_from_longs(vec a)  # the doubles nearest to the int64s that have these bits
    vec v_mantissa(vec a)  # a = mantissa · 2^exponent, for positive normal a
    vec v_exponent(vec a)
    vec v_power_of_two(vec n)  # for whole n, up to 1022 in size

    double v_sum(vec a)
    void v_add_sums(double* out, vec a, vec b, vec c, vec d)  # out[0:4] += their lane sums
    void v_transpose(vec* rows)  # LANES × LANES, in place

    int cpu_level()
