"""What a step or a hinge would add to a linear model, after each sorted row, in one scan.

After row i the weighted step is s = √w · [row > i], and the hinge is h = (x − xᵢ) · s. With Q an
orthonormal basis of the model and r its residual, all follows from r·h, r·s and the inner products
of h and s less their parts in Q.
"""

import numpy as np

# Of a squared length. It keeps a column that lies in Q from dividing rounding by rounding.
cdef double RIDGE = 1e-13


cdef struct Sums:
    double rh
    double rs
    double hh
    double hs
    double ss
    double* qh
    double* qs
    Py_ssize_t p


cdef inline void add_row(Sums* sums, double root, const double* q, double r) noexcept nogil:
    """One that is on the knot, where h is 0."""
    cdef Py_ssize_t j
    sums.rs += root * r
    sums.ss += root * root
    for j in range(sums.p):
        sums.qs[j] += root * q[j]


cdef inline void move_knot(Sums* sums, double back) noexcept nogil:
    """h becomes h + back · s."""
    cdef Py_ssize_t j
    sums.rh += back * sums.rs
    sums.hh += back * (2 * sums.hs + back * sums.ss)
    sums.hs += back * sums.ss
    for j in range(sums.p):
        sums.qh[j] += back * sums.qs[j]


cdef inline void record(const Sums* sums, double* out, Py_ssize_t pitch) noexcept nogil:
    cdef Py_ssize_t j
    cdef double hh = sums.hh * (1 + RIDGE), hs = sums.hs, ss = sums.ss * (1 + RIDGE)
    for j in range(sums.p):
        hh -= sums.qh[j] * sums.qh[j]
        hs -= sums.qh[j] * sums.qs[j]
        ss -= sums.qs[j] * sums.qs[j]
    out[0], out[pitch] = sums.rh, sums.rs
    out[2 * pitch], out[3 * pitch], out[4 * pitch] = hh, hs, ss


def hinge_products(
    const double[::1] x, const double[::1] root, const double[:, ::1] q, const double[::1] r
):
    """Rows of r·h, r·s, h·h, h·s and s·s, with a column for each row but the last.

    The model holds 1, and x if h is used, so the columns may as well cover the rows on the left.
    Each half takes its shorter side, which cancels less."""
    cdef Py_ssize_t i, m = x.shape[0], p = q.shape[1]
    cdef double[:, ::1] out = np.empty((5, m - 1)), work = np.zeros((4, p))
    cdef Sums left = Sums(0, 0, 0, 0, 0, &work[0, 0], &work[1, 0], p)
    cdef Sums right = Sums(0, 0, 0, 0, 0, &work[2, 0], &work[3, 0], p)
    with nogil:
        for i in range(m // 2):
            move_knot(&left, x[i - 1] - x[i] if i else 0)
            add_row(&left, root[i], &q[i, 0], r[i])
            record(&left, &out[0, i], m - 1)
        for i in range(m - 1, m // 2, -1):
            add_row(&right, root[i], &q[i, 0], r[i])
            move_knot(&right, x[i] - x[i - 1])
            record(&right, &out[0, i - 1], m - 1)
    return np.asarray(out)
