from ..base cimport Arena, Planes
from ..layout cimport Design, Panel, Panels, Slab, Span

cdef enum:
    INPUTS, TARGETS, WEIGHTS, OUTPUT


# Problems of equal size, whose arrays lie at regular distances from the first one's.
cdef struct Stack:
    Panels first[3]
    Py_ssize_t n_rows
    const Py_ssize_t* shape  # of the fits, which are numbered in C order
    # In bytes, along each axis of the fits: of the three arguments and the output, and then of
    # their masks. An argument whose cells have none is shared.
    const Py_ssize_t* strides
    Py_ssize_t n_axes
    bint is_shared[3]
    bint two_words
    Py_ssize_t width  # fits that are read at once, along the last axis
    Py_ssize_t height  # and their rows
    Py_ssize_t n_bands


# The cells of so many fits and rows, as a thread has read them.
cdef struct Band:
    Py_ssize_t first
    Py_ssize_t count
    Planes memory
    Slab slab
    Py_ssize_t shared_from  # the first row of the shared arguments in memory, or −1
    bint shared_has_low_words


cdef inline Py_ssize_t last_stride(const Stack* stack, int argument) noexcept nogil:
    return stack.strides[(argument + 1) * stack.n_axes - 1]


cdef void describe_stack(Stack* stack, const Design* first, shape, strides) noexcept
cdef Py_ssize_t offset_of(const Stack* stack, int argument, Py_ssize_t i) noexcept nogil
cdef Panels layer(const Stack* stack, int argument, Py_ssize_t i, Panel* panel) noexcept nogil
cdef void reserve_band(Band* band, Arena* arena, const Stack* stack) noexcept nogil
cdef void choose_band(Band* band, const Stack* stack, Py_ssize_t index) noexcept nogil
cdef void read_band(Band* band, const Stack* stack, Py_ssize_t first_row) noexcept nogil
cdef Slab slab_at(const Band* band, const Stack* stack, Py_ssize_t fit) noexcept nogil
cdef void fetch_rows(const Design* design, Span rows) noexcept nogil
cdef void read_rows(
    const Design* design, Span rows, Planes memory, Py_ssize_t pitch, Slab* slab
) noexcept nogil
