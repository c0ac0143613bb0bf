#define PY_SSIZE_T_CLEAN
#include <fastreg.h>

#include "fit.h"

/* solve(X.T, y, coef, repeats) returns the status. The arrays are C-contiguous float64. */
static PyObject *solve(PyObject *module, PyObject *arguments) {
    Py_buffer x, y, coef;
    int repeats, status;
    if (!PyArg_ParseTuple(arguments, "y*y*w*i", &x, &y, &coef, &repeats)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    status = fit(y.len / y.itemsize, x.len / y.len, x.buf, y.buf, coef.buf, repeats);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&x);
    PyBuffer_Release(&y);
    PyBuffer_Release(&coef);
    return PyLong_FromLong(status);
}

static PyMethodDef methods[] = {{"solve", solve, METH_VARARGS, NULL}, {NULL}};
static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "in_c", NULL, 0, methods, slots};

PyMODINIT_FUNC PyInit_in_c(void) {
    return import_fastreg() < 0 ? NULL : PyModuleDef_Init(&definition);
}
