# The map from a cell to its entry in Z. Before the root, the result is rounded once; without FMA,
# that holds only for scales that are powers of two.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..base cimport Planes
from ..layout cimport Block


# x ↦ root · (scale · x − shift), with a scale and a shift for each column. A NULL scale is the
# identity, and a NULL root is 1.
cdef struct Affine:
    const double* scale
    const double* shift
    const double* root


cdef inline Affine from_column(Affine affine, Py_ssize_t j) noexcept nogil:
    return Affine(affine.scale + j, affine.shift + j, affine.root) if affine.scale else affine


cdef inline vec mapped(
    vec x, vec scale, vec shift, const double* root, Py_ssize_t i
) noexcept nogil:
    x = v_fma(x, scale, shift)
    return v_mul(x, v_load(root + i)) if root else x


cdef inline bint is_power_of_two(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits << 12 == 0


cdef inline pair scaled(vec x, vec scale) noexcept nogil:
    """Dekker's product would overflow on the very cells that a scale is there to tame."""
    cdef vec product = v_mul(x, scale)
    return pair(product, v_fma(x, scale, v_sub(v_zero(), product)))


cdef inline void map_precisely(
    Planes column, Affine affine, const Block* block, bint two_words, bint weighted
) noexcept nogil:
    """Map a column where it lies, in double-double. If `weighted`, the root has two words too."""
    cdef vec scale = v_splat(affine.scale[0]), shift = v_splat(-affine.shift[0]), root
    cdef bint scale_rounds = not is_power_of_two(affine.scale[0])
    cdef Planes roots = block.root
    cdef pair high, z
    cdef Py_ssize_t i, n_rows = block.n_rows
    for i from 0 <= i < n_rows by LANES:
        high = scaled(v_load(column.hi + i), scale)
        z = exact_sum(high.hi, shift)
        if scale_rounds:  # the shift may have cancelled all but the products' rounding errors
            z = exact_sum(z.hi, v_add(z.lo, high.lo))
            if two_words:
                z = tidy(pair_add(z, scaled(v_load(column.lo + i), scale)))
        elif two_words:
            z = exact_sum(z.hi, v_fma(v_load(column.lo + i), scale, z.lo))
        if affine.root and weighted:
            z = pair_mul(z, pair_load(roots, i))
        elif affine.root:
            root = v_load(affine.root + i)
            z = pair(v_mul(z.hi, root), v_mul(z.lo, root))
        pair_store(column, i, z)
