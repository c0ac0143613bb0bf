# BLAS's integer before SciPy 1.18, which names it and can be built with a wider one.

ctypedef int blas_int
