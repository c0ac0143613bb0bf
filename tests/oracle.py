"""Exact least squares in rational arithmetic, and the error measures of the accuracy promise."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np


def fractions(values):
    """An object array of exact values."""
    values = np.asarray(values)
    if values.dtype == object:
        return values
    exact = (lambda v: Fraction(*v.as_integer_ratio())) if values.dtype.kind == "f" else int
    return np.array([exact(v) for v in values.flat], object).reshape(values.shape)


def integers(values):
    """A vector as Python integers over one denominator, which multiply much faster."""
    ratios = [v.as_integer_ratio() for v in np.asarray(values).tolist()]
    denominator = math.lcm(*{below for _, below in ratios})
    return np.array(
        [above * (denominator // below) for above, below in ratios], object
    ), denominator


def root(value):
    """The square root of a Fraction of any size, to 120 bits."""
    product = value.numerator * value.denominator
    return Fraction(math.isqrt(product << 240), value.denominator << 120)


class Exact(NamedTuple):
    exact_coef: list
    norms: list
    target_norm: Fraction
    exact_rss: Fraction
    inverse: list
    df: int

    @property
    def coef(self):
        return np.array([float(c) for c in self.exact_coef])

    @property
    def rss(self):
        return float(self.exact_rss)

    @property
    def stderr(self):
        variance = self.exact_rss / self.df
        return np.array([float(root(variance * row[j])) for j, row in enumerate(self.inverse)])

    def error(self, coef):
        """The relative 2-norm error, with the columns scaled to unit length."""
        pairs = list(zip(fractions(coef), self.exact_coef, self.norms, strict=True))
        gap = sum(((got - want) * norm) ** 2 for got, want, norm in pairs)
        size = sum((want * norm) ** 2 for _, want, norm in pairs) or self.target_norm**2 or 1
        return math.sqrt(gap / size)


def eliminate(rows):
    """Turn integer rows [A, B] into d·A⁻¹B, and return that with d. Every division is exact
    (Bareiss, 1968), so no fraction needs reducing."""
    last = 1
    for i in range(len(rows)):
        pivot, row = rows[i, 0], rows[i, 1:]
        rows = (pivot * rows[:, 1:] - np.outer(rows[:, 0], row)) // last
        rows[i], last = row, pivot
    return rows, last


def solve(X, y, *, intercept=True, weights=None, alpha=0):
    """With a ridge penalty, the inverse includes it, and the RSS and the norms do not."""
    X, ones = np.asarray(X).reshape(len(y), -1), np.ones(len(y), int)
    columns, units = zip(*map(integers, [ones] * intercept + [*X.T, y]), strict=True)
    weight, unit = integers(ones if weights is None else weights)
    p, (above, below) = len(columns) - 1, alpha.as_integer_ratio()
    gram = np.zeros((p + 1, p + 1), object)  # over units[i] · units[j] · unit
    for i, column in enumerate(columns):
        weighted = column if weights is None else column * weight
        gram[i, : i + 1] = gram[: i + 1, i] = [weighted @ other for other in columns[: i + 1]]
    rows = np.c_[gram[:p], np.eye(p, dtype=object)] * below
    for j in range(intercept, p):
        rows[j, j] += above * units[j] ** 2 * unit
    rows, determinant = eliminate(rows)
    coef = [Fraction(rows[j, 0] * units[j], determinant * units[p]) for j in range(p)]
    inverse = [
        [Fraction(rows[i, j + 1] * units[i] * units[j] * unit, determinant) for j in range(p)]
        for i in range(p)
    ]
    unexplained = gram[p, p] - Fraction(gram[p, :p] @ rows[:, 0], determinant)
    rss = unexplained / (units[p] ** 2 * unit) - alpha * sum(c * c for c in coef[intercept:])
    norms = [root(Fraction(gram[j, j], units[j] ** 2 * unit)) for j in range(p + 1)]
    return Exact(coef, norms[:p], norms[p], rss, inverse, int(np.count_nonzero(weight)) - p)


def bsplines(x, knots, degree):
    """The design matrix for these interior knots and the ends of x, from the definition."""
    x, knots = fractions(x) * Fraction(1), fractions(knots) * Fraction(1)
    t = [*[min(x)] * (degree + 1), *knots, *[max(x)] * (degree + 1)]
    last = len(t) - degree - 2

    def value(i, k, v):
        if not k:
            return Fraction(bool(t[i] <= v < t[i + 1] or (i == last and v == t[-1])))
        if not t[i] <= v <= t[i + k + 1]:
            return Fraction(0)
        rising = (v - t[i]) / (t[i + k] - t[i] or 1) * value(i, k - 1, v)
        return rising + (t[i + k + 1] - v) / (t[i + k + 1] - t[i + 1] or 1) * value(i + 1, k - 1, v)

    return np.array([[value(i, degree, v) for i in range(last + 1)] for v in x], object)


def conditioned(rng, m, p, cond):
    """A matrix with this condition number and columns of about unit variance."""
    left = np.linalg.qr(rng.standard_normal((m, p))).Q
    right = np.linalg.qr(rng.standard_normal((p, p))).Q
    return (left * np.geomspace(1, 1 / cond, p)) @ right * np.sqrt(m)


def assert_promise(fit, X, y, statistics=True, **options):
    exact = solve(X, y, **options)
    assert exact.error(fit.coef) < 1e-13
    if statistics and exact.exact_rss:
        np.testing.assert_allclose(fit.stderr, exact.stderr, rtol=1e-8)
        np.testing.assert_allclose(fit.sigma, float(root(exact.exact_rss / exact.df)), rtol=5e-9)
    return exact
