from ..layout cimport Results
from ..rows.basis cimport Expansion
from ..solve.estimate cimport Estimate
from .moving cimport Moving


cdef void allow_for_decay(
    const Results* results, Py_ssize_t i, const Estimate* estimate, const Expansion* expansion,
    Moving* moving, Py_ssize_t end,
) noexcept nogil
