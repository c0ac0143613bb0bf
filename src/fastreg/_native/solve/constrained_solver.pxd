from .constrained cimport Job
from .solution cimport Solution

cdef dict fields_within(Job* job, Solution free, region)
