cimport numpy as cnp

from ..layout cimport Design
from ..rows.columns cimport Rows
from .rowwise cimport Job


cdef cnp.ndarray sparse_residuals(Rows rows, const Design* design, Job job)
