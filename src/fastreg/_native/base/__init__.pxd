# What every layer may use. `simd` and `arrays` are apart, as each brings a header with it.

from .arena cimport *
from .blas cimport *
from .doubledouble cimport *
from .pool cimport *
from .tuning cimport *
