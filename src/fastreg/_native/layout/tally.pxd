cdef enum Fault:
    NO_FAULT, MISSING, INFINITE, NEGATIVE_WEIGHT, UNEVEN_GAPS


# What a pass learns about the rows, besides its sums.
cdef struct Tally:
    Py_ssize_t n_obs
    Py_ssize_t n_dropped
    double log_weights  # Σ log weight
    double largest_root  # √weight of the heaviest row, and 1/√weight of the lightest that counts;
    double largest_inverse_root  # both 0 without weights
    bint has_low_words  # some input or target needed more than 53 bits
    Fault fault  # the first, with its row, and its column in [inputs, targets, weights]
    Py_ssize_t row
    Py_ssize_t column
