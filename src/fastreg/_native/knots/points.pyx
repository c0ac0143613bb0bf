"""The knot search's view of the data: sorted, with ties pooled."""

cimport numpy as cnp

from ..base cimport FULL_TREE, Arena, dd, dd_add, dd_div, dd_of, padded, take, two_product
from ..base.arrays cimport allocate
from ..base.simd cimport v_prefetch

cnp.import_array()

MAX_SEARCHED_KNOTS = MOST_KNOTS


cdef class SortedPoints:
    """Rows of contiguous x, y and weights (or None), taken in `order`, which sorts x."""

    def __cinit__(
        self, cnp.ndarray x not None, cnp.ndarray y not None, cnp.ndarray weights,
        cnp.ndarray order not None, Py_ssize_t min_size,
    ):
        cdef Points* points = &self.points
        cdef Py_ssize_t i, m = order.shape[0]
        points.bucket_bits = 4 if m > FULL_TREE else 0
        points.n_leaves = 1
        while points.n_leaves << points.bucket_bits < m:
            points.n_leaves *= 2
        cdef Py_ssize_t tree_size = 2 * points.n_leaves * sizeof(Line) // sizeof(double)
        cdef Arena arena = Arena(NULL, 3 * padded(m) + padded(tree_size))
        self.memory = allocate(&arena)
        points.x, points.y, points.weight = take(&arena, m), take(&arena, m), take(&arena, m)
        points.tree, points.min_size = <Line*>take(&arena, tree_size), min_size
        cdef double* row_weights = NULL if weights is None else <double*>weights.data
        cdef const Py_ssize_t* rows = <const Py_ssize_t*>order.data
        with nogil:
            for i in range(m):
                if i + 16 < m:
                    v_prefetch(<double*>x.data + rows[i + 16])
                    v_prefetch(<double*>y.data + rows[i + 16])
                points.x[i], points.y[i] = (<double*>x.data)[rows[i]], (<double*>y.data)[rows[i]]
                points.weight[i] = row_weights[rows[i]] if row_weights else 1
            pool_ties(points, m)
            build_tree(points)

    def __len__(self):
        return self.points.n

    def x_at(self, indices):
        return [self.points.x[i] for i in indices]

    @property
    def noise(self):
        return self.points.noise


cdef void pool_ties(Points* points, Py_ssize_t m) noexcept nogil:
    """Double-double sums keep the result from depending on the order of tied rows."""
    cdef Py_ssize_t i, stop, start = 0
    cdef dd weight, total
    cdef double mean
    points.n, points.tie_rss = 0, 0
    while start < m:
        stop, mean, weight = start + 1, points.y[start], dd_of(points.weight[start])
        while stop < m and points.x[stop] == points.x[start]:
            weight = dd_add(weight, dd_of(points.weight[stop]))
            stop += 1
        if stop > start + 1:
            total = dd_of(0)
            for i in range(start, stop):
                total = dd_add(total, two_product(points.weight[i], points.y[i]))
            mean = dd_div(total, weight).hi
            for i in range(start, stop):
                points.tie_rss += points.weight[i] * (points.y[i] - mean) ** 2
        i = points.n
        points.x[i], points.y[i], points.weight[i] = points.x[start], mean, weight.hi
        points.n, start = i + 1, stop


cdef void build_tree(Points* points) noexcept nogil:
    cdef Line* leaves = points.tree + points.n_leaves
    cdef Py_ssize_t i, j, group, bits = points.bucket_bits
    for i in range(points.n_leaves):
        leaves[i] = no_points()
    for group in range(0, (points.n >> bits) + 1, 8):  # eight leaves at once hide the divisions
        for j in range(1 << bits):
            for i in range(group, group + 8):
                if (i << bits) + j < points.n:
                    leaves[i] = merged(leaves[i], point(points, (i << bits) + j))
    for i in range(points.n_leaves - 1, 0, -1):
        points.tree[i] = merged(points.tree[2 * i], points.tree[2 * i + 1])
    cdef Line whole = span(points, 0, points.n)
    points.noise = 1e-30 * (whole.rss + whole.spread * whole.slope**2 + whole.weight * whole.y**2)
