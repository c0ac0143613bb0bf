# The frame of a pass over the scores z · r of a fit, where r is a row's residual.
#
# A sum of scores runs across blocks, so the rows are cut into a few long stripes, each with its own
# state. Their number depends on the shape alone, and so the bits do not depend on the threads.

cdef enum:
    ROWS_PER_STATE = 8  # the stripes' states together are at most this many times shorter than X

ctypedef fused number:
    double
    dd


cdef struct Scan:
    Workspace work
    Design design
    Combination coef
    bint extended
    Combination maps[3]  # applied in turn to each sum of scores
    int n_maps
    Py_ssize_t n_stripes
    # For each stripe and target:
    double* gradients  # Zᵀr
    double* middles  # of the first map and of any last: high words, low words, and one block's
    double* state  # laid out by the kind of sum
    const void* context


cdef inline void set_zero(number* value) noexcept nogil:
    memset(value, 0, sizeof(number))


cdef inline number plus(number a, number b) noexcept nogil:
    if number is dd:
        return dd_add(a, b)
    else:
        return a + b


cdef inline void score(
    Planes z, Py_ssize_t at, Planes residuals, Py_ssize_t i, number* out
) noexcept nogil:
    if number is dd:
        out[0] = dd_mul(get(z, at), get(residuals, i))
    else:
        out[0] = z.hi[at] * residuals.hi[i]


cdef inline void store(Planes columns, Py_ssize_t at, number value) noexcept nogil:
    if number is dd:
        put(columns, at, value)
    else:
        columns.hi[at] = value


cdef inline Py_ssize_t stripe_start(
    const Scan* scan, Py_ssize_t stripe, Py_ssize_t count
) noexcept nogil:
    return min(stripe * (count // scan.n_stripes + 1), count)


cdef inline Block block_of(Scan* scan, int thread) noexcept nogil:
    return block_for(
        &scan.work, &scan.design, PassKind.EXTENDED if scan.extended else PassKind.PLAIN, thread
    )


cdef inline Py_ssize_t capacity(const Block* block) noexcept nogil:
    return block.pitch - MAX_LANES


cdef inline bint must_stop(Scan* scan, const Block* block, int thread) noexcept nogil:
    """Look for Ctrl-C, once for each block."""
    cdef double cost = (scan.design.p + 16.0) ** 2 * scan.coef.n_outputs
    return interrupted(&scan.work.watch, thread, capacity(block) * cost * (1 + 9 * scan.extended))


cdef void read_residuals(
    const Scan* scan, Block* block, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Fill a block from these rows, with residuals in place of the targets. A row that does not
    count has a root of 0."""
    cdef Planes targets = offset(block.z, scan.design.p * block.pitch)
    cdef Py_ssize_t i, t
    cdef Tally tally
    memset(&tally, 0, sizeof(Tally))
    block.rows = subspan(&scan.design.rows, start, min(capacity(block), stop - start))
    block.upcoming = subspan(&scan.design.rows, start + block.rows.count, capacity(block))
    block.lead = block.upcoming.count
    kernels.fill(&scan.design, block, scan.extended, &tally)
    if scan.extended:
        kernels.subtract(block, &scan.coef, targets)
        return
    kernels.combine(&scan.design, block, &scan.coef, block.spare.hi)
    for t in range(scan.coef.n_outputs):
        for i in range(t * block.pitch, t * block.pitch + block.n_rows):
            targets.hi[i] -= block.spare.hi[i]


cdef void add_gradient(
    const Scan* scan, const Block* block, Py_ssize_t stripe, Py_ssize_t t
) noexcept nogil:
    cdef Py_ssize_t p = scan.design.p, slot = stripe * scan.coef.n_outputs + t
    cdef double* out = scan.gradients + slot * (p + 2 * MAX_LANES)
    kernels.dots(block, block.z.hi + (p + t) * block.pitch, block.z.hi, p, out)


cdef void add_squares(
    const Scan* scan, const Block* block, Py_ssize_t n, Py_ssize_t stripe, Py_ssize_t t
) noexcept nogil:
    """Add vvᵀ to target t's middles, for each map v of the n sums in the first p spare columns."""
    cdef Design square = scan.design
    cdef Block sums = block[0]
    cdef Py_ssize_t i, j, step, p = square.p, size = gram_size(p, p)
    cdef Planes mapped = offset(block.spare, p * block.pitch)
    cdef double* middle = scan.middles
    middle += (stripe * scan.coef.n_outputs + t) * (1 + scan.extended) * 3 * size
    square.q, sums.z, sums.upcoming.count = p, block.spare, 0
    sums.n_rows = round_up(n, kernels.lanes)
    for j in range(p):
        for i in range(n, sums.n_rows):
            put(sums.z, j * block.pitch + i, dd_of(0))
    for step in range(scan.n_maps if n else 0):
        if scan.extended:
            clear(mapped, p * block.pitch)
            kernels.subtract(&sums, &scan.maps[step], mapped)
        else:
            kernels.combine(&square, &sums, &scan.maps[step], mapped.hi)
        sums.z, mapped = mapped, sums.z
        if step == 0 or step == scan.n_maps - 1:
            memset(middle + 2 * size, 0, size * sizeof(double))
            kernels.gram(&square, &sums, middle + 2 * size)
            kernels.add_multiple(Planes(middle, middle + size), 1, middle + 2 * size, size)
            middle += 3 * size


cdef class Scores:
    """A fit's scores at its rows, and the maps to apply to their sums: R⁻ᵀ in float64, or else
    R⁻ᵀ, R⁻¹ and one more in high and low parts, which makes the whole pass double-double."""

    cdef Solution solution
    cdef Rows rows
    cdef list maps
    cdef readonly object gradient  # Zᵀr for each target, from the last pass

    def __init__(self, Solution solution not None, Rows rows not None, maps):
        self.solution, self.rows, self.maps = solution, rows, [doubles(part) for part in maps]

    cdef cnp.ndarray begin(self, Scan* scan, Py_ssize_t length, Py_ssize_t width):
        """Describe a pass, and return its state: length × width zeros for each stripe."""
        cdef Py_ssize_t step, m = self.rows.inputs.n_rows
        scan.design, scan.coef = design_at(self.solution, self.rows), self.solution.estimate.coef
        scan.design.screen = scan.design.drop or self.rows.weights is not None
        scan.n_maps, scan.extended, scan.n_stripes = len(self.maps), len(self.maps) > 1, 1
        for step in range(scan.n_maps):
            scan.maps[step] = combination(self.maps[step], not scan.extended)
        cdef Py_ssize_t most = min(
            MOST_STRIPES, m * scan.design.q // THREADED_CELLS,
            m // (ROWS_PER_STATE * (length + 3 * scan.design.p + 1)),
        )
        while 2 * scan.n_stripes <= most:
            scan.n_stripes *= 2
        cdef cnp.ndarray state = np.zeros((scan.n_stripes, length, width, 1 + scan.extended))
        scan.state = cells(state)
        return state

    cdef cnp.ndarray run(self, Scan* scan, Task first, Task second):
        """Run one or two tasks over the stripes, and return the middles, (1 or 2, k, p, p)."""
        cdef Py_ssize_t p = scan.design.p, k = scan.coef.n_outputs, n = scan.n_stripes
        cdef int n_threads = min(threads_for(&scan.design), n)
        cdef Arena arena = Arena(NULL, 0)
        cdef cnp.ndarray gradients = np.zeros((n, k, p + 2 * MAX_LANES))
        cdef cnp.ndarray middles = np.zeros((n, k, 1 + scan.extended, 3, gram_size(p, p)))
        scan.gradients, scan.middles = cells(gradients), cells(middles)
        reserve_workspace(&scan.work, &arena, &scan.design, n_threads, 0, max(k, 2 * p))
        _memory = allocate(&arena)
        reserve_workspace(&scan.work, &arena, &scan.design, n_threads, 0, max(k, 2 * p))
        scan.work.watch.enabled = True
        with nogil:
            run_tasks(first, scan, n, n_threads)
            if second and not scan.work.watch.raised:
                run_tasks(second, scan, n, n_threads)
        propagate(&scan.work.watch)
        self.gradient = gradients[..., :p].sum(axis=0)
        total = middles[..., :2, :p * p].sum(axis=(0, 3)).swapaxes(0, 1)
        upper = np.triu(total.reshape(len(total), k, p, p))
        return upper + np.triu(upper, 1).mT
