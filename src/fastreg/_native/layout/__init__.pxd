# The plain structures that the kernels share with every layer above them.

from .block cimport *
from .design cimport *
from .factor cimport *
from .panels cimport *
from .tally cimport *
from .terms cimport *
from .triangle cimport *
