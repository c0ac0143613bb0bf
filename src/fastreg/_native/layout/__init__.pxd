# The plain structures that the kernels share with every layer above them.

from fastreg._native.layout.block cimport *
from fastreg._native.layout.clock cimport *
from fastreg._native.layout.design cimport *
from fastreg._native.layout.factor cimport *
from fastreg._native.layout.lanes cimport *
from fastreg._native.layout.panels cimport *
from fastreg._native.layout.projection cimport *
from fastreg._native.layout.scatter cimport *
from fastreg._native.layout.tally cimport *
from fastreg._native.layout.terms cimport *
from fastreg._native.layout.triangle cimport *
