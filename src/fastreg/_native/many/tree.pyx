"""The sums of any range of rows in logarithmic time, from a segment tree of Gram matrices. No row
is ever subtracted, and each node is about its own mean, so spikes and trends cost no digits."""

from libc.string cimport memcpy, memset

from ..base cimport LEAF_ROWS, MAX_LANES, TREE_CELLS, Planes, dd_of, get, padded, put, take
from ..kernels.dispatch cimport kernels
from ..layout cimport Design, Sweep, count_at, gram_size, packed, time_since, twice_decayed_at
from ..solve.gram cimport Gram, recentre_gram, recentre_powers
from .sweeps cimport clear_total, fade, load, set_ages, set_shifts, take_means
from .timeline cimport Timeline, group_at


cdef inline Py_ssize_t plane_size(Model model) noexcept nogil:
    return gram_size(model.n - 1, model.n)


cdef inline Py_ssize_t node_size(Model model) noexcept nogil:
    return MAX_LANES + padded(model.n) + 2 * plane_size(model) * (1 + model.decays)


cdef inline double* shifts_of(const Node* node) noexcept nogil:
    return <double*>node + MAX_LANES


cdef inline Planes sums_of(const Node* node, Model model, int which) noexcept nogil:
    """Those with the weights w·d, or the second with w·d²."""
    cdef double* hi = shifts_of(node) + padded(model.n) + 2 * which * plane_size(model)
    return Planes(hi, hi + plane_size(model))


cdef inline Node* node_at(const Tree* tree, Model model, Py_ssize_t index) noexcept nogil:
    return <Node*>(tree.nodes + index * node_size(model))


cdef Py_ssize_t plan_tree(Tree* tree, Model model, Py_ssize_t n_rows) noexcept nogil:
    """Return the doubles that it takes."""
    tree.nodes, tree.leaf_rows = NULL, LEAF_ROWS
    while 4 * n_rows // tree.leaf_rows * node_size(model) > TREE_CELLS + n_rows // 8:
        tree.leaf_rows *= 2
    tree.n_leaves = 1
    while tree.n_leaves * tree.leaf_rows < n_rows:
        tree.n_leaves *= 2
    return 2 * tree.n_leaves * node_size(model)


cdef void reserve_merger(Merger* merger, Arena* arena, Sweeper* sweeper) noexcept nogil:
    cdef Model model = sweeper.model
    merger.sweeper, merger.total = sweeper, <Node*>take(arena, node_size(model))
    merger.part, merger.shifts = <Node*>take(arena, node_size(model)), take(arena, 2 * model.n)
    merger.carry, merger.steps = take(arena, plane_size(model)), <dd*>take(arena, 2 * model.n)


cdef void exchange(Node* node, Model model, Planes total, bint to_node) noexcept nogil:
    """Copy between a node and a sweep's running sums."""
    cdef Py_ssize_t i, j, at
    cdef Planes square
    cdef int which
    for which in range(1 + model.decays):
        square = sums_of(node, model, which)
        for j in range(model.n - which):
            for i in range(j + 1):
                at = which * twice_decayed_at(model) + packed(i, j)
                if to_node:
                    put(square, i * model.n + j, get(total, at))
                else:
                    put(total, at, get(square, i * model.n + j))
    for i in range(3 if model.decays else 1):
        if to_node:
            node.tallies[i] = total.hi[count_at(model) + i]
        else:
            put(total, count_at(model) + i, dd_of(node.tallies[i]))


cdef void recentre(Merger* merger, Node* node) noexcept nogil:
    """To the merger's shifts."""
    cdef Model model = merger.sweeper.model
    cdef Design design
    cdef Gram gram
    design.p, design.q, gram.design = model.n - 1, model.n, &design
    design.shift = merger.shifts + model.n
    for which in range(1 + model.decays):
        memcpy(design.shift, shifts_of(node), model.n * sizeof(double))
        gram.sums.values = sums_of(node, model, which)
        if model.powers and model.n > 2:
            recentre_powers(&gram, merger.shifts[1])
        recentre_gram(&gram, merger.shifts, merger.steps)
    memcpy(shifts_of(node), merger.shifts, model.n * sizeof(double))


cdef void find_joint_means(Merger* merger, double gain) noexcept nogil:
    """From the heavier node's shifts, as the other's may be far off."""
    cdef Model model = merger.sweeper.model
    cdef const Node* nodes[2]
    cdef double[2] gains = [1, gain], weights
    cdef Py_ssize_t j, k
    cdef double moment
    nodes[:] = [merger.total, merger.part]
    for k in range(2):
        weights[k] = gains[k] * sums_of(nodes[k], model, 0).hi[0]
    memcpy(merger.shifts, shifts_of(nodes[weights[1] > weights[0]]), model.n * sizeof(double))
    for j in range(1, model.n if model.intercept else 0):
        if not (model.powers and 1 < j < model.n - 1):
            moment = 0
            for k in range(2):
                moment += gains[k] * sums_of(nodes[k], model, 0).hi[j]
                moment += weights[k] * (shifts_of(nodes[k])[j] - merger.shifts[j])
            merger.shifts[j] += moment / (weights[0] + weights[1])


cdef void absorb(Merger* merger) noexcept nogil:
    """Add the part, which is no later, to the total."""
    cdef Model model = merger.sweeper.model
    cdef Node* total = merger.total
    cdef Node* part = merger.part
    cdef double[2][MAX_LANES] lanes
    cdef double gain = 1
    if model.decays:
        memset(lanes, 0, sizeof(lanes))
        lanes[0][0] = time_since(&merger.sweeper.line.clock, part.now, total.now)
        kernels.fade(lanes[0], merger.sweeper.line.clock.rate, lanes[1], lanes[1], 1)
        gain = lanes[0][0]
    total.tallies[0] += part.tallies[0]
    total.tallies[1] += part.tallies[1] * gain
    total.tallies[2] += part.tallies[2] * gain * gain
    if not gain * sums_of(part, model, 0).hi[0]:
        return
    find_joint_means(merger, gain)
    if not sums_of(total, model, 0).hi[0]:
        memcpy(shifts_of(total), merger.shifts, model.n * sizeof(double))
    recentre(merger, total)
    recentre(merger, part)
    for which in range(1 + model.decays):
        memset(merger.carry, 0, plane_size(model) * sizeof(double))
        kernels.add_exactly(
            sums_of(total, model, which), merger.carry, dd_of(gain * gain if which else gain),
            sums_of(part, model, which), plane_size(model),
        )


cdef void absorb_node(Merger* merger, const Tree* tree, Py_ssize_t index) noexcept nogil:
    cdef Model model = merger.sweeper.model
    memcpy(merger.part, node_at(tree, model, index), node_size(model) * sizeof(double))
    absorb(merger)


cdef void absorb_rows(Merger* merger, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Sweeper* sweeper = merger.sweeper
    cdef Sweep* sweep = &sweeper.tail
    cdef Node* part = merger.part
    cdef Py_ssize_t end
    while first < stop:
        end = min(first + sweeper.capacity, stop)
        memset(part, 0, node_size(sweeper.model) * sizeof(double))
        part.now = end - 1
        load(sweeper, sweep, first, end)
        set_ages(sweeper, sweep, first, end, part.now)
        fade(sweeper, sweep)
        take_means(sweeper, sweep, shifts_of(part))
        set_shifts(sweeper, sweep, first, end, shifts_of(part))
        clear_total(sweeper)
        kernels.sum_sweep(sweep, &sweeper.stretch, sweeper.lanes)
        exchange(part, sweeper.model, sweeper.stretch.total, True)
        absorb(merger)
        first = end


cdef inline void begin(Merger* merger, Py_ssize_t now) noexcept nogil:
    memset(merger.total, 0, node_size(merger.sweeper.model) * sizeof(double))
    merger.total.now = now


cdef void build_node(Merger* merger, const Tree* tree, Py_ssize_t index) noexcept nogil:
    """After its children. A node that spans two groups means nothing, and is never used."""
    cdef Model model = merger.sweeper.model
    cdef const Timeline* line = merger.sweeper.line
    cdef Py_ssize_t leaf = index, span = tree.leaf_rows
    while leaf < tree.n_leaves:
        leaf, span = 2 * leaf, 2 * span
    cdef Py_ssize_t first = (leaf - tree.n_leaves) * tree.leaf_rows
    if first + span > line.bounds[group_at(line, first) + 1]:
        return
    begin(merger, first + span - 1)
    if leaf == index:
        absorb_rows(merger, first, first + span)
    else:
        absorb_node(merger, tree, 2 * index)
        absorb_node(merger, tree, 2 * index + 1)
    memcpy(node_at(tree, model, index), merger.total, node_size(model) * sizeof(double))


cdef const double* sum_range(
    Merger* merger, const Tree* tree, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t now
) noexcept nogil:
    """Make the sweeper's running sums those of these rows, as they have decayed by `now`. Return
    their shifts, or NULL if they have no weight. This uses the sweeper's tail."""
    cdef Sweeper* sweeper = merger.sweeper
    cdef Py_ssize_t low = (first + tree.leaf_rows - 1) // tree.leaf_rows
    cdef Py_ssize_t high = stop // tree.leaf_rows
    begin(merger, now)
    if tree.nodes and low < high:
        absorb_rows(merger, first, low * tree.leaf_rows)
        first, low, high = high * tree.leaf_rows, low + tree.n_leaves, high + tree.n_leaves
        while low < high:
            if low % 2:
                absorb_node(merger, tree, low)
            if high % 2:
                absorb_node(merger, tree, high - 1)
            low, high = (low + 1) // 2, high // 2
    absorb_rows(merger, first, stop)
    clear_total(sweeper)
    exchange(merger.total, sweeper.model, sweeper.stretch.total, False)
    return shifts_of(merger.total) if sweeper.stretch.total.hi[0] else NULL
