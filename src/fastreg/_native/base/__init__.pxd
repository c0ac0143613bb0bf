# What every layer may use. `simd` and `arrays` are apart, as each brings a header with it.

from fastreg._native.base.arena cimport *
from fastreg._native.base.blas cimport *
from fastreg._native.base.doubledouble cimport *
from fastreg._native.base.pool cimport *
from fastreg._native.base.tuning cimport *
