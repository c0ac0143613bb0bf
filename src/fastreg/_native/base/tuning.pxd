# Every constant that trades one cost against another. Tolerances stand beside their algorithms.

cdef enum:
    # Blocks and chunks. They fix the order of the sums, and so the last bits.
    STRIP_ROWS = 32  # a block holds whole strips of four vectors
    L1_CELLS = 4096  # 32 KB, the smallest first-level cache in common use
    L2_CELLS = 131072  # 1 MB
    WIDE_CHAIN = 32  # rows in a lane, past the first-level cache: enough to pay for summing lanes
    EXTENDED_CHAIN = 16  # the same in double-double, whose error grows with it
    STREAMED_CELLS = 1048576  # from here the rows come from memory, and blocks of at most …
    STREAMED_ROWS = 256  # … so many overlap the fetch with the arithmetic best
    EVEN_CHUNKS = 64  # from here, threads can share any number of chunks evenly enough
    IN_PLACE_ROWS = 1024  # nothing is packed, so long runs cost no cache
    RESIDENT_CELLS = 262144  # 2 MB of columns: shorter runs waste the bus, longer ones the cache
    CHUNK_BLOCKS = 16  # float64 sums of this many blocks lose about two bits

    # Many fits, side by side in the lanes of vectors
    LANE_COLUMNS = 34  # with the ones and y: up to here their factors fit the second-level cache
    LANE_CHAIN = 64  # rows that are summed at once: ten columns fit the first-level cache
    LANE_WORK = 131072  # rows times columns², from which the ladder's float64 sums are quicker
    LANE_ROWS = 2048  # of a fit, from which the ladder's fixed costs are small, even Python's
    WIDEST_SLAB = 64  # fits that are read at once where they are adjacent: 512-byte runs
    SLAB_CELLS = 32768  # 256 KB of them
    NARROW_SLAB_CELLS = 2048  # of fits that are not adjacent: half the first-level cache
    TAIL_CELLS = 131072  # 1 MB of the sums that windows start with …
    LONGEST_STRETCH = 2048  # … for up to so many windows at once
    LEAF_ROWS = 1024  # of the tree of sums: merging two costs a tenth of summing them
    TREE_CELLS = 3000000  # 24 MB, plus a byte for each row

    # Many targets
    MANY_TARGETS = 128  # from here they pay for forming Q …
    TARGETS_PER_TERM = 32  # … given so many, when Q is a tenth of y; or 4, for a small X
    WIDEST_BAND = 1024  # targets that are solved together: runs of 8 KB keep the memory busy
    LEAST_BANDS = 16  # their number is about a multiple of this, for threads to share evenly

    # The sample that finds the means
    PILOT_RUNS = 16  # enough to find the middle of a trend
    UNSPREAD_ROWS = 128  # so few are quickest sampled in order, from the first
    MOST_PILOT_ROWS = 256  # it is read by one thread
    REHEARSAL_CELLS = 524288  # from here, solving a sample first costs under 2% …
    REHEARSAL_SHARE = 1024  # … if there are so many rows for each in the sample

    # Rows of few non-zeros
    SCATTERED_COLUMNS = 12  # fewer are quicker to write out, zeros and all
    SPARSE_SHARE = 4  # a column with a non-zero in one of so many rows counts as dense
    STRIPE_ROWS = 32768  # of the rows, that pay for a copy of the sums …
    STRIPES_CELLS = 1600000  # … of which there may be 13 MB …
    MOST_STRIPES = 16  # … and enough for that many threads
    CELLS_PER_SPAN = 32  # of the grid that finds a spline's span: few rows then need a search

    # Many terms
    TILED_TERMS = 448  # from here, each thread's own Gram matrix would spill the second-level cache
    BLAS_TERMS = 64  # the same with vectors of two, where it marks the crossover to dsyrk
    SLICE_ROWS = 64  # of the shared block, that one task fills
    TALL_SLICES = 16  # in that block: enough to pay for updating the total, or for dsyrk
    PATCH_COLUMNS = 72  # whole tiles of 3, 4 or 6, whose columns fit the second-level cache
    PATCH_ROWS = 256  # summed at once: a tile's own four columns stay in the first-level cache
    PANELLED_TERMS = 96  # from here the factor outgrows the first-level cache
    PANEL_ROWS = 16  # of the factor: their share of each other's elimination is serial
    STRIP_COLUMNS = 32  # of the factor: one register tile

    # LAPACK
    QR_PANEL = 32  # columns that QR reflects at once, as in LAPACK's own choice
    RECURSIVE_QR_CELLS = 8192  # the measured crossover from geqrf to geqrt, for a real matrix
    RECURSIVE_QR_COLUMNS = 128  # and for a complex one
    SMALL_SPECTRUM = 16  # up to here LAPACK's SVD is mostly overhead

    # Dithering pays once its errors have this many blocks to cancel over. On wider designs a second
    # pass costs little, and the block has no room for its own sums.
    DITHERED_BLOCKS = 16
    DITHERED_COLUMNS = 128
    DITHERED_CELLS = 131072  # smaller inputs are in the cache, where a second pass costs little

    # Threads
    THREADED_CELLS = 131072  # smaller inputs finish before a second thread wakes
    TASK_CELLS = 65536  # about 20 µs, against 0.1 µs to claim a task
    BATCH_TASK_CELLS = 32768  # about 50 µs of small fits
    TASK_STRETCHES = 4  # about 100 µs of windows, against one more sum of a window for each task
    SLOT_CELLS = 400000  # 3 MB for the chunks that wait to be merged
    STRIPE_CELLS = 16384  # of those chunks, for one task to merge: about 5 µs
    SPINS = 20000  # tries before sleeping: tens of microseconds, about the cost of waking up
    HOLD_GIL = 16384  # cells, up to which releasing the GIL costs more than it gives
    UNTHREADED_BLAS_CELLS = 1024  # OpenBLAS starts no threads for so few, so they need no lock
    WORK_BETWEEN_LOOKS = 500000000  # for Ctrl-C: 20 to 200 ms; taking the GIL can cost 5 ms

    # Prefetching
    LIGHT_COST = 10  # operations a cell, below which the arithmetic is too brief to hide a fetch
    LONG_ROW_CELLS = 48  # from here a block of C-ordered rows is past the first-level cache
    AHEAD_CELLS = 1536  # 12 KB of rows in flight cover the memory's latency

    # Small problems
    ALWAYS_REFINED = 2000  # design entries, up to which refining costs microseconds
    SECOND_LOOK_CELLS = 32768  # from here, a second look at the pilot's rows costs under 2%
    FEW_ROWS = 256  # of a stream: a double-double pass over them costs less than a merge
    HELD_AT_ONCE = 32  # rows of an update that is held back; any block has room for them

    # The knot search, where more of each buys a slightly surer optimum with time
    EXACT_PAIRS = 4096  # points, up to which two knots are proved optimal, at quadratic cost
    WHOLE_GRID = 300  # points, up to which the grid has every cut
    CUTS_PER_KNOT = 48  # of a coarser grid
    LARGEST_GRID = 400  # the programme is quadratic in the cuts
    BEAM = 24  # lines kept at each cut
    N_STARTS = 8  # of the grid's best placements, which are then polished
    MOVE_PLACES = 128  # that a single move tries before zooming in
    JUMP_PLACES = 1024  # tried for a new knot or jump, over the whole range
    PAIR_PLACES = 96  # for each of two knots that move together
    MOVE_ROUNDS = 50  # bounds on loops that end sooner when nothing improves
    SEARCH_ROUNDS = 20
    FULL_TREE = 65536  # points, above which leaves of 16 keep the tree small
