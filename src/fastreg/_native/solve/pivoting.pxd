from .rule cimport Rule

cdef void choose_again(Rule* rule, bint keep_earlier) noexcept nogil
