cimport numpy as cnp

from ..layout cimport Design
from ..rows.columns cimport Rows
from .rowwise cimport Fold, Job


cdef cnp.ndarray tabulate_by_spans(
    Rows rows, const Design* design, Fold fold, Job job, Py_ssize_t n_spare
)
