#define PY_SSIZE_T_CLEAN
#include <fastreg.h>

#include <vector>

namespace {

// orthogonal_values(x, scale, shift, alpha, beta, values) returns whether the status is OK.
PyObject *orthogonal_values(PyObject *, PyObject *arguments) {
    Py_buffer x, alpha, beta, values;
    double scale, shift;
    if (!PyArg_ParseTuple(arguments, "y*ddy*y*w*", &x, &scale, &shift, &alpha, &beta, &values))
        return nullptr;
    auto cells = [](const Py_buffer &buffer) { return static_cast<double *>(buffer.buf); };
    const Py_ssize_t n_rows = x.len / x.itemsize, degree = values.len / x.len - 1;
    std::vector<double> work(fastreg_workspace_size(n_rows, degree));
    const int status = fastreg_orthogonal_values(n_rows, cells(x), 1, degree, scale, shift,
                                                 cells(alpha), cells(beta), cells(values),
                                                 work.data(), work.size());
    for (Py_buffer *buffer : {&x, &alpha, &beta, &values}) PyBuffer_Release(buffer);
    return PyBool_FromLong(status == FASTREG_OK);
}

PyMethodDef methods[] = {{"orthogonal_values", orthogonal_values, METH_VARARGS, nullptr}, {}};
PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, nullptr},
};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "in_cpp", nullptr, 0, methods, slots};

}  // namespace

PyMODINIT_FUNC PyInit_in_cpp() {
    return import_fastreg() < 0 ? nullptr : PyModuleDef_Init(&definition);
}
