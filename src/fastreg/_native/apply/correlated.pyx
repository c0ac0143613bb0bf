"""The middle of a sandwich whose rows are correlated: within clusters, or along the rows."""

import numpy as np

cimport numpy as cnp
from libc.string cimport memset

from ..base cimport (
    MAX_LANES, MOST_STRIPES, THREADED_CELLS, Arena, Planes, Task, clear, dd, dd_add, dd_mul, dd_of,
    get, interrupted, offset, propagate, put, round_up, run_tasks,
)
from ..base.arrays cimport allocate, cells, doubles
from ..kernels.dispatch cimport kernels
from ..layout cimport Block, Combination, Design, Tally, gram_size, subspan
from ..rows.columns cimport Rows
from ..rows.driver cimport PassKind, Workspace, block_for, reserve_workspace, threads_for
from ..solve.solution cimport Solution, design_at
from .rowwise cimport combination

cnp.import_array()

include "scores.pxi"
include "cluster_sums.pxi"
include "window_sums.pxi"
