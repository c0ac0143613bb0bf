"""One fit for each layer of stacked arrays."""

from ..base cimport BATCH_TASK_CELLS, LAYER_BYTES
from ..base.simd cimport v_prefetch
from ..layout cimport Design, Panel, Panels
from ..rows.basis cimport Basis
from ..rows.columns cimport Rows
from .batch cimport Batch, fit_one, run_batch


cdef struct Stack:
    Design first
    Py_ssize_t strides[3]  # between fits, of the inputs, targets and weights; 0 if shared
    Py_ssize_t mask_strides[3]
    Py_ssize_t per_task


cdef inline Panels layer(
    const Stack* stack, int argument, Panels first, Py_ssize_t i, Panel* panel
) noexcept nogil:
    """Layer i of the inputs, targets or weights. A stacked array is one panel."""
    if stack.strides[argument] or stack.mask_strides[argument]:
        panel[0], first.panels = first.panels[0], panel
        panel.data += i * stack.strides[argument]
        if panel.mask:
            panel.mask += i * stack.mask_strides[argument]
    return first


cdef inline void fetch(const Panel* panel, Py_ssize_t stride) noexcept nogil:
    """Prefetch the next layer of a stack of small ones."""
    cdef Py_ssize_t line
    for line in range(0, stride if stride <= LAYER_BYTES else 0, 64):
        v_prefetch(panel.data + stride + line)


cdef void fit_stack(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>job
    cdef const Stack* stack = <const Stack*>batch.context
    cdef Design* design = &batch.solvers[thread].ladder.design
    cdef Panel[3] panels
    cdef Py_ssize_t i, j, k = design.q - design.p
    if batch.halted:
        return
    for j in range(task * stack.per_task, min((task + 1) * stack.per_task, batch.n_fits // k)):
        i = j * k
        design.inputs = layer(stack, 0, stack.first.inputs, i, &panels[0])
        design.targets = layer(stack, 1, stack.first.targets, i, &panels[1])
        design.weights = layer(stack, 2, stack.first.weights, i, &panels[2])
        if i + k < batch.n_fits:
            fetch(design.inputs.panels, stack.strides[0])
            fetch(design.targets.panels, stack.strides[1])
        if not fit_one(batch, thread, i):
            return


def solve_stack(Rows first not None, Basis basis not None, strides, mask_strides, dict results):
    """Fit the problems whose arrays lie at multiples of these strides from the first one's.
    If that has k targets, they are k fits, and the count must be a multiple of k."""
    cdef Design design
    cdef Stack stack
    cdef Batch batch
    first.describe(&design)
    basis.describe(&design)
    for a in range(3):
        stack.strides[a] = strides[a] if a < len(strides) else 0
        stack.mask_strides[a] = mask_strides[a] if a < len(strides) else 0
    stack.first = design
    stack.per_task = BATCH_TASK_CELLS // ((design.rows.count + 32) * design.q) + 1
    batch.context = &stack
    cdef Py_ssize_t n_tasks = (len(results["rss"]) // (design.q - design.p) - 1) // stack.per_task
    return run_batch(&batch, basis, &design, results, fit_stack, n_tasks + 1, 0)
