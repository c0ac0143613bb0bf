"""The compiled modules, built from src/. `__init__.pyi` lists what Python uses of them."""

from .apply.leverage import *
from .apply.predict import *
from .base.blas import *
from .base.norms import *
from .base.pool import *
from .bases.orthogonal import *
from .bases.tables import *
from .compat.dropin import *
from .compat.minimum_norm import *
from .compat.powers import *
from .descent.steps import *
from .kernels.dispatch import *
from .knots.points import *
from .knots.search import *
from .many.batch import *
from .many.groups import *
from .many.stacks import *
from .many.windows import *
from .rows.basis import *
from .rows.columns import *
from .rows.domain import *
from .solve.evidence import *
from .solve.pending import *
from .solve.solution import *
from .solve.solver import *
from .solve.stored_gram import *
