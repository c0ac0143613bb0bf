"""Every call that the Python layer makes into BLAS or LAPACK, each under the library's lock."""

import operator
from functools import partial

import numpy as np
import scipy.linalg

from .._native import locked

product = partial(locked, np.matmul)
sparse_product = operator.matmul  # SciPy's own loops, which need no lock
solve_square = partial(locked, np.linalg.solve)
inverse_of = partial(locked, np.linalg.inv)
eigh = partial(locked, np.linalg.eigh)
svd = partial(locked, np.linalg.svd)
orthonormal = partial(locked, np.linalg.qr)
triangle_of = partial(locked, np.linalg.qr, mode="r")
pivoted_qr = partial(locked, scipy.linalg.qr, mode="r", pivoting=True, overwrite_a=True)
