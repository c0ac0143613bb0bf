"""Each kernel alone, against NumPy or exact arithmetic. FASTREG_KERNELS picks the variant."""

import re
from fractions import Fraction

import numpy as np
import pytest
from numpy.polynomial import legendre as plain_legendre
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions, solve
from outside_build import SOURCE
from scipy.sparse import csr_array

from fastreg._native import LINEAR, Columns, Rows, hinges, interval, legendre

# Rows, terms and targets: whole and partial vectors, tiles and strips.
shapes = pytest.mark.parametrize(
    ("m", "p", "k"), [(1, 1, 1), (7, 2, 1), (32, 3, 1), (33, 4, 2), (50, 9, 7), (64, 21, 1)]
)


def exact(words):
    return fractions(words[0]) + fractions(words[1])


def assert_within(got, want, error):
    assert abs(np.asarray(got) - want).astype(float).max(initial=0) <= error


def two_words(rng, *shape):
    high = rng.standard_normal(shape)
    return np.array([high, high * rng.uniform(-1e-16, 1e-16, shape)])


def rows_of(X, y=None, weights=None, drop=False):
    return Rows(*(None if a is None else Columns("a", (a,)) for a in (X, y, weights)), drop)


def loaded(rig, rng, m, p, k):
    """A rig whose block holds random numbers of two words."""
    block = rig.Rig(rows_of(np.zeros((m, p)), np.zeros((m, k))), LINEAR[0], *np.ones((2, p + k)))
    block.z[:] = two_words(rng, m, p + k)
    return block


def test_every_kernel_has_a_test():
    table = (SOURCE / "fastreg/_native/kernels/table.pxd").read_text("utf-8")
    names = re.findall(r"\(\*(\w+)\)", table)
    assert len(names) > 10
    assert [name for name in names if f"test_{name}" not in globals()] == []


@shapes
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8", "i2", "i8"])
@pytest.mark.parametrize("extended", [False, True])
def test_fill(rig, rng, m, p, k, order, dtype, extended):
    X, y = rng.normal(0, 99, (m, p)).astype(dtype, order), rng.standard_normal((m, k))
    roots = rng.integers(1, 9, m) / 4
    scale, shift = 2.0 ** rng.integers(-3, 3, 1 + p + k), rng.standard_normal(1 + p + k)
    block = rig.Rig(rows_of(X, y, roots**2), LINEAR[1], scale, shift)
    block.fill(extended)
    want = fractions(np.c_[X, y]) * fractions(scale[1:]) - fractions(shift[1:])
    want = np.c_[np.ones(m, int), want] * fractions(roots)[:, None]
    got = exact(block.z) if extended else fractions(block.z[0])
    assert_within(got, want, 1e-27 if extended else 1e-12)
    assert block.tally["n_obs"] == m
    assert_allclose(block.tally["log_weights"], 2 * np.log(roots).sum(), atol=1e-13)


@pytest.mark.parametrize("extended", [False, True])
def test_fill_derives_each_kind_of_term(rig, rng, extended):
    X, knots = rng.uniform(-0.5, 0.5, (37, 3)), np.array([-0.25, 0.125])
    x, domain = X[:, 0], interval([-0.5], [0.5])
    powers = plain_legendre.legvander(2 * x, 4) * np.sqrt(2 * np.arange(5) + 1)
    broken = np.c_[x**0, x, (x[:, None] - knots).clip(0), x[:, None] > knots]
    for basis, want in ((legendre(domain, 4, True), powers), (hinges(domain, 0, knots, 1), broken)):
        block = rig.Rig(rows_of(X), basis, np.ones(9), np.zeros(9))
        block.fill(extended)
        assert_allclose(block.z[0], np.c_[want, X[:, 1:]], atol=1e-14)


def test_survey(rig, rng):
    X, y, weights = rng.standard_normal((41, 3)), rng.standard_normal(41), rng.random(41)
    X[3, 1], X[8], weights[8] = np.nan, 99, 0
    block = rig.Rig(rows_of(X, y, weights, drop=True), LINEAR[0], *np.ones((2, 4)))
    counted = np.delete(np.c_[X, y, weights], [3, 8], axis=0)
    assert_array_equal(block.survey(), np.c_[-counted.min(axis=0), counted.max(axis=0)])
    assert (block.tally["n_obs"], block.tally["n_dropped"]) == (39, 1)


@shapes
def test_gram(rig, rng, m, p, k):
    block = loaded(rig, rng, m, p, k)
    (rows, squares), want = block.gram(), block.z[0].T @ block.z[0]
    assert_allclose(rows, np.triu(want[:p]), atol=1e-13)
    assert_allclose(squares, want.diagonal()[p:])


@shapes
def test_extended_gram(rig, rng, m, p, k):
    block = loaded(rig, rng, m, p, k)
    (rows, squares), z = block.extended_gram(), exact(block.z)
    want = z.T @ z
    assert_within(exact(rows), np.triu(want[:p]), 1e-28)
    assert_within(exact(squares), want.diagonal()[p:], 1e-28)


@pytest.mark.parametrize(
    ("top", "height", "left", "width"),
    [(0, 64, 0, 64), (64, 7, 64, 7), (0, 61, 64, 7), (24, 24, 0, 71)],
)
@pytest.mark.parametrize(("extended", "error"), [(False, 1e-13), (True, 1e-28)])
def test_patch_gram(rig, rng, top, height, left, width, extended, error):
    block = loaded(rig, rng, 19, 70, 1)
    got = block.patch_gram({"top": top, "height": height, "left": left, "width": width}, extended)
    z = exact(block.z)
    want = z[:, top : top + height].T @ z[:, left : left + width]
    assert_within(np.triu(exact(got) - want, top - left), 0, error)


@shapes
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("of_target", [False, True])
def test_quick_gradient(rig, rng, m, p, k, weighted, of_target):
    X, y, weights = rng.normal(50, 1, (m, p)), rng.random((m, k)), rng.random(m) ** weighted
    rows = rows_of(X, y, np.ones(m) if weighted else None)
    block = rig.Rig(rows, LINEAR[1], np.ones(1 + p + k), np.zeros(1 + p + k))
    block.fill(False)
    block.spare[0, :, 0] = weights
    z, coef = fractions(np.c_[np.ones(m), X, y]), rng.standard_normal(1 + p)
    column, n, sign = (p + k, p + 1, -1) if of_target else (p, p, 1)
    r = z[:, column] + 3 + Fraction(3, 2**60) + sign * (z[:, 1:n] @ fractions(coef[1:n]))
    got = exact(block.quick_gradient(column, coef, 3))
    assert_within(got[:n], (r * fractions(weights)) @ z[:, :n], 1e-22 if of_target else 1e-8)
    assert_allclose(float(got[-1]), float(r * r @ fractions(weights)), rtol=1e-14)


@shapes
def test_guided_gram(rig, rng, m, p, k):
    X, coef, shift = rng.normal(50, 1, (m, p)), rng.standard_normal(1 + p), np.full(2 + p, 50.0)
    y = coef[0] + X @ coef[1:]
    block = rig.Rig(rows_of(X, y), LINEAR[1], np.ones(2 + p), 0 * shift)
    block.fill(False)
    r = (fractions(y) - fractions(np.c_[np.ones(m), X]) @ fractions(coef)).astype(float)
    z, (rows, square) = np.c_[np.ones(m), X - 50, r * 1e14], block.guided_gram(coef, shift)
    rows[:, -1] *= 1e14
    assert_allclose(rows, np.triu((z.T @ z)[:-1]), atol=1e-10)
    assert_allclose(square, r @ r)


def test_read_raw(rig, rng):
    X = rng.integers(2**60, 2**62, (13, 3))
    block = rig.Rig(rows_of(X), LINEAR[0], *np.ones((2, 3)))
    assert block.read_raw()
    assert_array_equal(exact(block.z), X)


@shapes
def test_dots(rig, rng, m, p, k):
    block = loaded(rig, rng, m, p, k)
    block.spare[0, :, 0] = left = rng.standard_normal(m)
    assert_allclose(block.dots(), left @ block.z[0], atol=1e-13)


@shapes
def test_extended_gradient(rig, rng, m, p, k):
    block = loaded(rig, rng, m, p, k)
    z, r = np.split(exact(block.z), [p], axis=1)
    assert_within(exact(block.extended_gradient()), np.c_[r.T @ z, (r * r).sum(axis=0)], 1e-28)


@shapes
@pytest.mark.parametrize("triangular", [False, True])
def test_combine(rig, rng, m, p, k, triangular):
    block, n = loaded(rig, rng, m, p, k), min(p, 7)
    by = np.tril(two_words(rng, n, p), 0 if triangular else p)
    block.combine(by, triangular)
    assert_allclose(block.spare[0, :, :n], block.z[0, :, :p] @ by[0].T, atol=1e-13)


@shapes
def test_subtract(rig, rng, m, p, k):
    block, by, start = loaded(rig, rng, m, p, k), two_words(rng, k, p), two_words(rng, m, k)
    block.spare[..., :k] = start
    block.subtract(by)
    want = exact(start) - exact(block.z)[:, :p] @ exact(by).T
    assert_within(exact(block.spare[..., :k]), want, 1e-29)


@shapes
def test_square_rows(rig, rng, m, p, k):
    block = loaded(rig, rng, m, p, k)
    block.square_rows()
    assert_allclose(block.spare[0, :, 0], (block.z[0] ** 2).sum(axis=1))


@shapes
@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize("highest", [0.1, 0.99])
def test_score_rows(rig, rng, m, p, k, power, highest):
    block = loaded(rig, rng, m, p, k)
    block.z[0, :, :p] = q = rng.random((m, p)) / (2 * p) ** 0.5
    block.spare[0, :, 0] = fitted = rng.standard_normal(m)
    h, r = (q**2).sum(axis=1), block.z[0, :, p] - fitted
    assert block.score_rows(power, highest) == (h > highest).any()
    assert_allclose(block.spare[0, :, 1], h)
    assert_allclose(block.z[0, :, :p], q * (r / (1 - h) ** (power / 2) * (h <= highest))[:, None])


@pytest.mark.parametrize(("m", "n"), [(3, 5), (33, 8), (64, 21)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_fused_gradient(rig, rng, m, n, order, dtype):
    X, y = rng.standard_normal((m, n)).astype(dtype, order), rng.standard_normal(m)
    weights, (u, shift) = rng.random(m), rng.standard_normal((2, n + 2))
    block = rig.Rig(rows_of(X, y, weights), LINEAR[1], np.ones(n + 2), shift)
    z = np.c_[np.ones(m), np.c_[X, y] - shift[1:]] * np.sqrt(weights)[:, None]
    r = z @ u
    assert_allclose(block.fused_gradient(u), np.r_[r @ z[:, :-1], r @ r], atol=1e-11)
    assert_allclose(block.spare[0, :, 0], r, atol=1e-13)


def test_accumulate(rig, rng):
    total, carry, parts = np.zeros((2, 16)), np.zeros(16), [two_words(rng, 16) for _ in range(500)]
    for part in parts:
        rig.accumulate(total, carry, part)
    assert_within(exact(total) + fractions(carry), sum(map(exact, parts)), 1e-40)


@shapes
def test_project(rig, rng, m, p, k):
    y, shift, onto = (
        rng.standard_normal((m, k + p)),
        rng.standard_normal(32),
        rng.random((p + 1, 64)),
    )
    onto[:, m:], z = 0, y - shift[: k + p]
    sums, peaks = rig.project(y, shift, onto)
    assert_allclose(sums, np.r_[onto[:p, :m] @ z, onto[p:, :m] @ z**2], atol=1e-13)
    assert_array_equal(peaks, abs(z).max(axis=0))


@shapes
def test_deduct(rig, rng, m, p, k):
    terms, coef, shift = two_words(rng, m, p), two_words(rng, p, 64), rng.standard_normal(64)
    n = k + 2 * p
    y = terms[0] @ coef[0, :, :n] + shift[:n]
    want = fractions(y) - fractions(shift[:n]) - exact(terms) @ exact(coef[..., :n])
    assert_within(fractions(rig.deduct(y, shift, terms, coef)), want, 1e-30 * p * (p + 4))


def test_add_multiple(rig, rng):
    total, parts, gains = (
        np.array([np.full(16, 1e3), np.zeros(16)]),
        rng.random((99, 16)),
        rng.random(99),
    )
    for gain, part in zip(gains, parts, strict=True):
        rig.add_multiple(total, gain, part)
    assert_within(exact(total), 1000 + fractions(gains) @ fractions(parts), 1e-26)


def eliminated(rig, Z, p, extended, *panel):
    gram = Z.T @ Z  # exact, for small whole numbers
    return gram, rig.Eliminated(np.array([gram, 0 * gram]), p, 1e-6, extended, *panel)


precisions = pytest.mark.parametrize(("extended", "error"), [(False, 1e-11), (True, 1e-26)])
sizes = pytest.mark.parametrize("p", [1, 3, 8, 35])


def upper(words):
    return np.triu(exact(words))


@sizes
@precisions
def test_eliminate(rig, rng, p, extended, error):
    gram, factor = eliminated(rig, rng.integers(-9, 9, (90, p + 2)) * 1.0, p, extended)
    left = upper(factor.left)
    assert factor.kept.all()
    assert_within(left[:, :p].T @ left, fractions(gram[:p]), error)
    assert_within(exact(factor.right) @ left[:, :p].T, np.eye(p, dtype=int), error)


@sizes
def test_start_row(rig, rng, p):
    gram, factor = eliminated(rig, rng.integers(-9, 9, (90, p + 2)) * 1.0, p, True)
    assert_array_equal(upper(factor.started[0]), np.triu(gram[:p]))
    assert_array_equal(exact(factor.started[1]), np.eye(p))


@pytest.mark.parametrize("p", [17, 35, 70])
@pytest.mark.parametrize("extended", [False, True])
def test_reduce_panel(rig, rng, p, extended):
    Z = rng.integers(-9, 9, (90, p + 2)) * 1.0
    Z[:, 5] = Z[:, 1] - Z[:, 2]
    by_rows, by_panels = (eliminated(rig, Z, p, extended, panel)[1] for panel in (999, 16))
    assert_array_equal(np.triu(by_panels.left), np.triu(by_rows.left))
    assert_array_equal(by_panels.right, by_rows.right)


def test_eliminate_leaves_the_relation_of_an_aliased_column(rig, rng):
    a, b, c = rng.integers(-9, 9, (3, 20)) * 1.0
    _, factor = eliminated(rig, np.c_[a, b, 2 * a - b, c], 4, True)
    assert_array_equal(factor.kept, [1, 1, 0, 1])
    assert_allclose(factor.right[0, 2], [-2, 1, 1, 0], atol=1e-25)


@sizes
@precisions
def test_apply_inverse(rig, rng, p, extended, error):
    _, factor = eliminated(rig, rng.integers(-9, 9, (90, p)) * 1.0, p, extended)
    h = rng.standard_normal(p)
    assert_within(upper(factor.left) @ exact(factor.apply(h, False)), fractions(h), error)


@sizes
@precisions
def test_apply_transpose(rig, rng, p, extended, error):
    _, factor = eliminated(rig, rng.integers(-9, 9, (90, p)) * 1.0, p, extended)
    g = rng.standard_normal(p)
    assert_within(upper(factor.left).T @ exact(factor.apply(g, True)), fractions(g), error)


# A fit in each lane

widths = pytest.mark.parametrize("p", [1, 2, 4, 9])


def packed_sums(z):
    """The triangle of [1, z], and the count."""
    z = np.c_[fractions(np.ones(len(z), int)), z]
    return np.append((z.T @ z)[np.tril_indices(z.shape[1])], len(z))


def swept(rig, table, restarts=()):
    block = rig.Rig(rows_of(table[:, :-1], table[:, -1]), LINEAR[1], *np.ones((2, 12)))
    block.z[0] = np.c_[np.ones(len(table)), table]
    lanes = rig.LaneRig(table.shape[1] + 1)
    lanes.load(block, np.isin(np.arange(64), restarts))
    return lanes


def test_add_exactly(rig, rng):
    total, carry, want = np.zeros((2, 16)), np.zeros(16), 0
    for _ in range(50):
        gain, part = two_words(rng, 1), two_words(rng, 16)
        rig.add_exactly(total, carry, gain[:, 0], part)
        want += exact(gain) * exact(part)
    assert_within(exact(total) + fractions(carry), want, 1e-45)


def test_extended_dot(rig, rng):
    u, v = two_words(rng, 203), two_words(rng, 203)
    assert_within(exact(np.array(rig.extended_dot(u, v))), exact(u) @ exact(v), 1e-29)


def test_axpy(rig, rng):
    u, v = rng.integers(-99, 99, (2, 208)).astype(float)
    want = u + 3 * v
    rig.axpy(u, 3, v)
    assert list(u) == list(want)


def test_plain_dot(rig, rng):
    u, v = rng.integers(-99, 99, (2, 203)).astype(float)
    assert rig.plain_dot(u, v) == u @ v


def test_fade(rig, rng):
    ages, weights = np.r_[rng.uniform(-3000, 3000, 62), 5000, 1e300], rng.random(64)
    want = np.exp2(-ages / 4) * (ages < 4000), np.exp2(-ages / 4) * (ages < 4000) * weights
    rig.fade(ages, 0.25, weights)
    assert_allclose([ages, weights], want, rtol=5e-16)


@widths
@pytest.mark.parametrize("m", [1, 30, 150])
def test_sum_slab(rig, rng, m, p):
    table, lanes = rng.standard_normal((m, p + 1, rig.LANES)), rig.LaneRig(p + 2)
    table[:70, 0, ::2] += 50  # a shift, which later rows are too far from for an exact difference
    lanes.sum_slab(table)
    for lane in (0, rig.LANES - 1):
        want = packed_sums(fractions(table[..., lane]) - fractions(lanes.shifts[1:, lane]))
        assert_within(exact(lanes.sums[..., lane]), want, 1e-29 * float(max(want)))


@widths
@pytest.mark.parametrize(("gap", "is_settled"), [(1, True), (1e-5, True), (0, False)])
def test_solve_lanes(rig, rng, p, gap, is_settled):
    table, lanes = rng.standard_normal((30, p + 1, rig.LANES)), rig.LaneRig(p + 2)
    table[:, 0, 1] = 1 + gap * table[:, 0, 1]
    for lane in range(rig.LANES):
        sums = packed_sums(fractions(table[..., lane]))
        lanes.sums[0, :, lane] = sums
        lanes.sums[1, :, lane] = sums - fractions(lanes.sums[0, :, lane])
    assert lanes.solve_lanes() == is_settled
    for lane in range(1 + is_settled):
        assert solve(table[:, :p, lane], table[:, p, lane]).error(lanes.coef[lane]) < 1e-15


@widths
def test_sum_sweep(rig, rng, p):
    lanes = swept(rig, table := rng.standard_normal((45, p + 1)))
    lanes.sum_sweep()
    want = packed_sums(fractions(table))
    assert_within(exact(lanes.total)[: len(want)], want, 1e-28)


@widths
def test_sum_tails(rig, rng, p):
    lanes = swept(rig, table := rng.standard_normal((45, p + 1)), [20])
    lanes.sum_tails()
    for first, stop in ((0, 20), (19, 20), (21, 45), (44, 45)):
        want = packed_sums(fractions(table[first:stop]))
        assert_within(exact(lanes.tails[:, first])[: len(want)], want, 1e-28)


@widths
def test_solve_stretch(rig, rng, p):
    lanes = swept(rig, table := rng.standard_normal((45, p + 1)), [20])
    lanes.sum_tails()
    lanes.total[:] = 0
    lanes.solve_stretch(np.r_[[64] * 20, 1:20, [64] * 25])
    for first, last in ((0, 19), (1, 20), (19, 38), (20, 44)):
        rows = table[first : last + 1]
        assert solve(rows[:, :p], rows[:, p]).error(lanes.coef[last]) < 1e-15


@widths
def test_evaluate(rig, rng, p):
    table, coef = (
        rng.standard_normal((9, p + 1, rig.LANES)),
        rng.standard_normal((p + 2, rig.LANES)),
    )
    coef[1] *= 1e-16
    fitted = exact(coef) + (fractions(table[:, :p]) * fractions(coef[2:])).sum(axis=1)
    table[:, p] = fitted
    assert_within(rig.evaluate(table, coef), fractions(table[:, p]) - fitted, 1e-29)


# Rows of few non-zeros


def sparse_words(rng, are_ones):
    """The pattern, its values' two words, and the exact matrix."""
    words = (
        two_words(rng, 30, 5) if not are_ones else np.array([np.ones((30, 5)), np.zeros((30, 5))])
    )
    is_set = rng.random((30, 5)) < 0.3
    return csr_array(is_set), words[:, is_set].copy(), exact(words * is_set)


@shapes
def test_transpose_block(rig, rng, m, p, k):
    block = loaded(rig, rng, m, p, k)
    assert_array_equal(block.transpose_block()[..., : p + k], block.z)


@pytest.mark.parametrize("are_ones", [False, True])
@pytest.mark.parametrize("has_carry", [False, True])
def test_scatter_rows(rig, rng, are_ones, has_carry):
    (pattern, values, matrix), rows = sparse_words(rng, are_ones), two_words(rng, 30, 16)
    sums = np.zeros((2, 5, 16))
    rig.scatter(pattern, values, rows, sums, np.zeros((5, 16)) if has_carry else None, False)
    assert_within(exact(sums), matrix.T @ exact(rows), 1e-29)


@pytest.mark.parametrize("are_ones", [False, True])
def test_gather_rows(rig, rng, are_ones):
    (pattern, values, matrix), rows = sparse_words(rng, are_ones), two_words(rng, 30, 16)
    want = exact(rows) - matrix @ exact(table := two_words(rng, 5, 16))
    rig.scatter(pattern, values, rows, table, None, True)
    assert_within(exact(rows), want, 1e-29)
