# One rectangle of ZᵀZ, for threads that share a block.

from ..base cimport PATCH_COLUMNS, Planes, offset
from ..layout cimport TILE, Block, Patch


cdef void patch_gram(Block* block, const Patch* patch, bint extended, Planes out) noexcept nogil:
    """out += the patch, in rows of PATCH_COLUMNS. In float64 it is rounded up to whole tiles, so
    the block must have room for five more columns."""
    cdef Py_ssize_t a, b, top = patch.top, left = patch.left
    cdef int height = 3 * N_REGISTERS // 16  # as many sums as the registers hold
    if extended:
        measure(block, top, top + patch.height)
        measure(block, left, left + patch.width)
        for b from 0 <= b < patch.width by TILE:
            for a in range(min(patch.height, left + b + TILE - top)):
                extended_dots(
                    block, top + a, left + b, patch.width - b, offset(out, a * PATCH_COLUMNS + b)
                )
        return
    for a from 0 <= a < patch.height by height:
        for b from (max(top + a - left, 0) & -TILE) <= b < patch.width by TILE:
            tile(
                block, block.z.hi + (top + a) * block.pitch, block.z.hi + (left + b) * block.pitch,
                out.hi + a * PATCH_COLUMNS + b, PATCH_COLUMNS, height, TILE, False, no_streams(),
            )
