# Σ uuᵀ over the clusters, where u is the sum of a cluster's scores. A stripe's state is a table
# with a row for each cluster: p sums for each target, then a mark if any of its rows counts.

cdef struct Clusters:
    const Py_ssize_t* codes  # negative for a row that is a cluster by itself
    Py_ssize_t count


cdef Py_ssize_t scatter(
    const Scan* scan, const Block* block, Py_ssize_t t, number* table
) noexcept nogil:
    """Add target t's scores to the table. Those of lone rows go to the spare columns instead, and
    their number is returned."""
    cdef const Py_ssize_t* codes = (<const Clusters*>scan.context).codes + block.rows.first
    cdef Py_ssize_t i, j, n_alone = 0, p = scan.design.p, pitch = block.pitch
    cdef Py_ssize_t width = p * scan.coef.n_outputs + 1
    cdef Planes z = block.z, residuals = offset(block.z, (p + t) * pitch)
    cdef number* sums
    cdef number value
    for i in range(block.rows.count):
        if not block.root.hi[i]:
            continue
        if codes[i] < 0:
            for j in range(p):
                score(z, j * pitch + i, residuals, i, &value)
                store(block.spare, j * pitch + n_alone, value)
            n_alone += 1
            continue
        sums = table + codes[i] * width
        (<double*>(sums + width - 1))[0] = 1
        for j in range(p):
            score(z, j * pitch + i, residuals, i, &value)
            sums[t * p + j] = plus(sums[t * p + j], value)
    return n_alone


cdef void sum_clusters(void* job, Py_ssize_t stripe, int thread) noexcept nogil:
    cdef Scan* scan = <Scan*>job
    cdef Block block = block_of(scan, thread)
    cdef Py_ssize_t t, n_alone, k = scan.coef.n_outputs, m = scan.design.rows.count
    cdef Py_ssize_t start = stripe_start(scan, stripe, m), stop = stripe_start(scan, stripe + 1, m)
    cdef Py_ssize_t table = stripe * (<const Clusters*>scan.context).count * (scan.design.p * k + 1)
    while start < stop and not must_stop(scan, &block, thread):
        read_residuals(scan, &block, start, stop)
        for t in range(k):
            add_gradient(scan, &block, stripe, t)
            if scan.extended:
                n_alone = scatter(scan, &block, t, <dd*>scan.state + table)
            else:
                n_alone = scatter(scan, &block, t, scan.state + table)
            if n_alone:
                add_squares(scan, &block, n_alone, stripe, t)
        start += block.rows.count


cdef void gather(
    const Scan* scan, const Block* block, number* first, Py_ssize_t n
) noexcept nogil:
    """Write n clusters' sums over all the stripes to the spare columns."""
    cdef Py_ssize_t i, j, stripe, width = scan.design.p * scan.coef.n_outputs + 1
    cdef Py_ssize_t table_size = (<const Clusters*>scan.context).count * width
    cdef number total
    for i in range(n):
        for j in range(scan.design.p):
            total = first[i * width + j]
            for stripe in range(1, scan.n_stripes):
                total = plus(total, first[stripe * table_size + i * width + j])
            store(block.spare, j * block.pitch + i, total)


cdef void square_clusters(void* job, Py_ssize_t stripe, int thread) noexcept nogil:
    cdef Scan* scan = <Scan*>job
    cdef Block block = block_of(scan, thread)
    cdef Py_ssize_t t, n, first, p = scan.design.p, k = scan.coef.n_outputs
    cdef Py_ssize_t count = (<const Clusters*>scan.context).count
    cdef Py_ssize_t start = stripe_start(scan, stripe, count)
    cdef Py_ssize_t stop = stripe_start(scan, stripe + 1, count)
    while start < stop and not must_stop(scan, &block, thread):
        n = min(capacity(&block), stop - start)
        for t in range(k):
            first = start * (p * k + 1) + t * p
            if scan.extended:
                gather(scan, &block, <dd*>scan.state + first, n)
            else:
                gather(scan, &block, scan.state + first, n)
            add_squares(scan, &block, n, stripe, t)
        start += n


def cluster_middles(Scores scores not None, const Py_ssize_t[::1] codes not None, Py_ssize_t count):
    """The middles, and how many codes have a row that counts. The codes are under `count`."""
    cdef Clusters clusters = Clusters(&codes[0], count)
    cdef Scan scan
    cdef Py_ssize_t n_sums = scores.solution.p * scores.solution.n_targets
    tables = scores.begin(&scan, count, n_sums + 1)
    scan.context = &clusters
    middles = scores.run(&scan, sum_clusters, square_clusters)
    return middles, int(np.count_nonzero(tables[:, :, n_sums, 0].any(axis=0)))
