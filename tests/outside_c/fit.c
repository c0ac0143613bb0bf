/* A second source file, which relies on the first one's call to import_fastreg(). */

#include "fit.h"

#include <fastreg.h>

int fit(Py_ssize_t m, Py_ssize_t n, const double *x, const double *y, double *coef, int repeats) {
    Py_ssize_t size = fastreg_workspace_size(m, n);
    double *work = malloc(size * sizeof(double));
    int status = FASTREG_OK;
    while (repeats--)
        status = fastreg_solve(m, n, x, 1, m, y, 1, NULL, 0, 1, coef, NULL, NULL, NULL, work, size);
    free(work);
    return status;
}
