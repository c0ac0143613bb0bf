#include <Python.h>

/* Fit with an intercept, this many times, to an m by n matrix that is stored by columns. */
int fit(Py_ssize_t m, Py_ssize_t n, const double *x, const double *y, double *coef, int repeats);
