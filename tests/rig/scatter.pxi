# The kernels for rows of few non-zeros, which are given as a CSR matrix and its values' two words.

from libc.stdint cimport int32_t

from fastreg._native.layout cimport Bins, Entries


def scatter(matrix, cnp.ndarray values, cnp.ndarray rows, cnp.ndarray sums, carry, bint gathers):
    cdef cnp.ndarray starts = matrix.indptr.astype(np.intp), columns = matrix.indices.astype("i4")
    cdef Py_ssize_t width = rows.shape[2]
    cdef Entries entries = Entries(
        rows.shape[1], <Py_ssize_t*>starts.data, <int32_t*>columns.data, planes(values),
        (values[0] == 1).all(),
    )
    cdef Bins bins = Bins(planes(sums), NULL, width, width)
    if carry is not None:
        bins.carry = cells(carry)
    if gathers:
        kernels.gather_rows(&entries, &bins, planes(rows), width)
    else:
        kernels.scatter_rows(&entries, planes(rows), width, &bins)
