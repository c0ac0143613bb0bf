# Σ uuᵀ over every window of w rows that holds any row, where u is the sum of its scores. Two rows
# that are l apart share w − l windows, so this is w times the sum with Bartlett's weights.
#
# The rows are cut into segments of w, and a window is the tail of one plus the head of the next, so
# nothing is ever subtracted. A column's state is the scores of this segment so far, followed by the
# rest of the last one's tails; then a zero, which is the empty tail; then the head.

cdef Py_ssize_t slide(
    const Scan* scan, const Block* block, Py_ssize_t t, Py_ssize_t n_before, number* state
) noexcept nogil:
    """Write the window that ends at each row that counts to the spare columns, and return how many
    there are. `n_before` such rows have already passed."""
    cdef Py_ssize_t width = (<const Py_ssize_t*>scan.context)[0], p = scan.design.p
    cdef Py_ssize_t i, j, back, place, n = 0
    cdef Planes z, out, residuals = offset(block.z, (p + t) * block.pitch)
    cdef const double* root = block.root.hi
    cdef number* ring
    cdef number value, head
    for j in range(p):
        z, out = offset(block.z, j * block.pitch), offset(block.spare, j * block.pitch)
        ring, place, n = state + (t * p + j) * (width + 2), n_before % width, 0
        head = ring[width + 1]
        for i in range(block.rows.count):
            if not root[i]:
                continue
            score(z, i, residuals, i, &value)
            ring[place], head = value, plus(head, value)
            store(out, n, plus(head, ring[place + 1]))
            n, place = n + 1, place + 1
            if place == width:
                for back in range(width - 2, 0, -1):
                    value = plus(value, ring[back])
                    ring[back] = value
                set_zero(&head)
                place = 0
        ring[width + 1] = head
    return n


cdef Py_ssize_t slide_targets(
    const Scan* scan, const Block* block, Py_ssize_t stripe, Py_ssize_t n_before, bint is_own
) noexcept nogil:
    """Slide over a block, and add its windows if they are this stripe's own."""
    cdef Py_ssize_t t, n = 0, k = scan.coef.n_outputs, width = (<const Py_ssize_t*>scan.context)[0]
    cdef Py_ssize_t first = stripe * k * scan.design.p * (width + 2)
    for t in range(k):
        if scan.extended:
            n = slide(scan, block, t, n_before, <dd*>scan.state + first)
        else:
            n = slide(scan, block, t, n_before, scan.state + first)
        if is_own:
            add_gradient(scan, block, stripe, t)
            add_squares(scan, block, n, stripe, t)
    return n


cdef Py_ssize_t rewind(
    Scan* scan, Block* block, Py_ssize_t start, Py_ssize_t n_wanted, int thread
) noexcept nogil:
    """A row from which at least so many count before `start`, or else the first row."""
    cdef Py_ssize_t i, stop
    while start and n_wanted > 0 and not must_stop(scan, block, thread):
        start, stop = max(start - capacity(block), 0), start
        read_residuals(scan, block, start, stop)
        for i in range(block.rows.count):
            n_wanted -= block.root.hi[i] != 0
    return start


cdef void fill_with_zero_scores(const Scan* scan, Block* block, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    clear(block.z, scan.design.q * block.pitch)
    block.rows.count, block.n_rows = n, round_up(n, kernels.lanes)
    for i in range(n):
        block.root.hi[i] = 1


cdef void sum_windows(void* job, Py_ssize_t stripe, int thread) noexcept nogil:
    """A stripe has the windows that end at its rows, and the last has those that overhang."""
    cdef Scan* scan = <Scan*>job
    cdef Block block = block_of(scan, thread)
    cdef Py_ssize_t lags = (<const Py_ssize_t*>scan.context)[0] - 1, m = scan.design.rows.count
    cdef Py_ssize_t first = stripe_start(scan, stripe, m), stop = stripe_start(scan, stripe + 1, m)
    cdef Py_ssize_t start = rewind(scan, &block, first, lags, thread), n_before = 0
    cdef Py_ssize_t end = stop + lags if stripe == scan.n_stripes - 1 else stop
    while start < end and not must_stop(scan, &block, thread):
        if start < stop:
            read_residuals(scan, &block, start, first if start < first else stop)
        else:
            fill_with_zero_scores(scan, &block, min(capacity(&block), end - start))
        n_before += slide_targets(scan, &block, stripe, n_before, start >= first)
        start += block.rows.count


def window_middles(Scores scores not None, Py_ssize_t width):
    """The middles, for windows of this many rows that count."""
    cdef Scan scan
    _rings = scores.begin(&scan, width + 2, scores.solution.p * scores.solution.n_targets)
    scan.context = &width
    return scores.run(&scan, sum_windows, NULL)
