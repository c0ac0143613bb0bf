# ZᵀZ in float64. Vectors run along the rows, so narrow designs fill them as well as wide ones.

from ..layout cimport TILE, Block, Design, diagonal


cdef inline void tile(
    const Block* block, const double* left, const double* right, double* out, Py_ssize_t out_pitch,
    int height, int width, bint triangle, Streams streams,
) noexcept nogil:
    """out[a, b] += left[:, a] · right[:, b], for b ≥ a only in a triangle."""
    cdef vec[6][4] sums
    cdef vec[6] lefts
    cdef vec column
    cdef Py_ssize_t i, a, b, pitch = block.pitch
    for a in range(height):
        for b in range(TILE):
            sums[a][b] = v_zero()
    for i from 0 <= i < block.n_rows by LANES:
        advance(&streams)
        for a in range(height):
            lefts[a] = v_load(left + a * pitch + i)
        for b in range(width):
            column = lefts[b] if triangle else v_load(right + b * pitch + i)
            for a in range(height):
                if a <= b or not triangle:
                    sums[a][b] = v_fma(lefts[a], column, sums[a][b])
    for a in range(height):
        v_add_sums(out + a * out_pitch, sums[a][0], sums[a][1], sums[a][2], sums[a][3])


cdef inline void whole_tile(
    const Block* block, const double* left, const double* right, double* out, Py_ssize_t out_pitch,
    Streams streams,
) noexcept nogil:
    if N_REGISTERS < 32:  # 16 sums would spill
        tile(block, left, right, out, out_pitch, 2, TILE, False, streams)
        left, out = left + 2 * block.pitch, out + 2 * out_pitch
        tile(block, left, right, out, out_pitch, 2, TILE, False, no_streams())
    else:
        tile(block, left, right, out, out_pitch, TILE, TILE, False, streams)


cdef inline void band(
    const Block* block, Py_ssize_t i, int height, Py_ssize_t q, double* out, Prefetcher* ahead,
    Py_ssize_t step,
) noexcept nogil:
    """Rows i … i + height of the upper triangle."""
    cdef const double* left = block.z.hi + i * block.pitch
    cdef const double* right
    cdef Py_ssize_t j
    out += i * q
    cdef Streams streams = next_streams(ahead, block, step, height * (height + 1) // 2 + 2)
    tile(block, left, left, out + i, q, height, height, True, streams)
    for j from i + height <= j < q by TILE:
        right = block.z.hi + j * block.pitch
        streams = next_streams(ahead, block, step, min(4 * height + 2, 16))
        if height == TILE:
            whole_tile(block, left, right, out + j, q, streams)
        else:
            tile(block, left, right, out + j, q, height, TILE, False, streams)


cdef void gram(const Design* design, Block* block, double* out) noexcept nogil:
    """out += ZᵀZ. The first band takes the odd rows, so that all other tiles are whole."""
    cdef Py_ssize_t j, p = design.p, q = design.q, i = q % TILE
    cdef Prefetcher ahead = prefetcher(design, block, (min(p + 1, q) * (2 * q - p) + 4 * q) // 32)
    cdef Py_ssize_t step = stream_step(&ahead, block.n_rows // LANES) if ahead.lines_per_step else 0
    if i == 1:
        band(block, 0, 1, q, out, &ahead, step)
    elif i == 2:
        band(block, 0, 2, q, out, &ahead, step)
    elif i == 3:
        band(block, 0, 3, q, out, &ahead, step)
    while i < p:
        band(block, i, TILE, q, out, &ahead, step)
        i += TILE
    for j in range(i, q):
        dots(
            block, block.z.hi + j * block.pitch, block.z.hi + j * block.pitch, 1,
            out + diagonal(p, q, j)
        )


cdef void dots(
    const Block* block, const double* left, const double* right, Py_ssize_t n, double* out
) noexcept nogil:
    """out[j] += left · right[:, j] for j < n. Needs TILE doubles of padding after `out`."""
    cdef Py_ssize_t j, whole = n - n % TILE
    for j from 0 <= j < whole by TILE:
        tile(block, left, right + j * block.pitch, out + j, 0, 1, TILE, False, no_streams())
    right += whole * block.pitch
    if n % TILE == 1:
        tile(block, left, right, out + whole, 0, 1, 1, False, no_streams())
    elif n % TILE == 2:
        tile(block, left, right, out + whole, 0, 1, 2, False, no_streams())
    elif n % TILE == 3:
        tile(block, left, right, out + whole, 0, 1, 3, False, no_streams())
