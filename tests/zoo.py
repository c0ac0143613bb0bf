"""Seeded families of least-squares problems, at any size, for the tests and the benchmarks.

A family is a function (rng, m, p) that returns a matrix, or a matrix and its own noise-free target.
"""

import functools
import zlib
from importlib import import_module

import numpy as np

FAMILIES = {}


def family(make):
    FAMILIES[make.__name__.replace("_", " ")] = make
    return make


def draw(name, m, p, *, noise=1.0, shuffled=False, seed=0):
    """X and y. The noise is in deviations of the noise-free y, so R² is about 1 / (1 + noise²).

    A real table has at most its own columns, and with any noise, its own y.
    """
    rng = np.random.default_rng([zlib.crc32(name.encode()), m, p, seed])
    made = FAMILIES[name](rng, m, p)
    X, y = made if isinstance(made, tuple) else (made, None)
    if y is None or (name in TABLES and not noise):
        y = combination(rng, X)
    if name not in TABLES:
        y = y + noise * (y.std() or 1) * rng.standard_normal(m)
    return (np.ascontiguousarray(X[:, rng.permutation(X.shape[1])]) if shuffled else X), y


def combination(rng, X):
    """A target to which each column that varies adds about as much as any other."""
    X = X.astype(np.result_type(X, float))
    spread = X.std(axis=0)
    varies = spread > 1e-12 * (1 + abs(X).max(axis=0))
    slopes = rng.uniform(0.5, 2, X.shape[1]) * rng.choice([-1, 1], X.shape[1])
    return X @ np.divide(slopes, spread, out=np.zeros_like(slopes), where=varies)


def with_ones(X):
    return np.c_[np.ones(len(X), X.dtype), X]


# Real tables, as they ship in scikit-learn and statsmodels, whose manuals credit their sources.

TABLES = {}


@functools.cache
def table(name):
    if name in ("diabetes", "wine", "breast_cancer", "digits"):
        options = {"scaled": False} if name == "diabetes" else {}
        X, y = getattr(import_module("sklearn.datasets"), f"load_{name}")(
            return_X_y=True, **options
        )
    else:
        data = import_module(f"statsmodels.datasets.{name}").load_pandas()
        X, y = data.exog, data.endog
    return np.array(X, float), np.array(y, float).reshape(len(X), -1)[:, 0]


def resampled(name, ones, rng, m, p):
    X, y = table(name)
    rows = rng.choice(len(X), m, replace=m > len(X))
    return (with_ones(X) if ones else X)[:, :p][rows], y[rows]


for _name in (
    *("diabetes", "wine", "breast_cancer", "digits"),
    *("anes96", "fair", "longley", "randhie", "star98"),
):
    TABLES[_name] = functools.partial(resampled, _name, False)
    TABLES[f"{_name} with ones"] = functools.partial(resampled, _name, True)
FAMILIES |= TABLES


# Correlated columns


@family
def independent(rng, m, p):
    return rng.standard_normal((m, p))


def neighbours(correlation, rng, m, p):
    """Each column is correlated with the one before, and has its own offset."""
    X = rng.standard_normal((m, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + (1 - correlation**2) ** 0.5 * X[:, j]
    return X + rng.uniform(-20, 20, p)


for _correlation in (0.5, 0.9, 0.99, 0.9999):
    FAMILIES[f"correlated {_correlation}"] = functools.partial(neighbours, _correlation)


@family
def mixed_units(rng, m, p):
    return neighbours(0.5, rng, m, p) * 10 ** rng.uniform(-8, 8, p)


# Columns as tables hold them


@family
def one_hot(rng, m, p):
    """Ones, and every level of two factors."""
    sizes = max(p // 2, 1), max(p - 1 - p // 2, 1)
    return with_ones(np.hstack([np.eye(n)[rng.integers(0, n, m)] for n in sizes]))[:, :p]


@family
def duplicates(rng, m, p):
    """Columns repeated in other units."""
    X = neighbours(0.5, rng, m, p)
    copies = X[:, 2::3]
    copies[:] = X[:, ::3][:, : copies.shape[1]] * rng.choice([1, 2.54, 1e-3], copies.shape[1])
    return X


@family
def zeros_and_constants(rng, m, p):
    X = neighbours(0.5, rng, m, p)
    X[:, 1::5], X[:, 3::5] = 0, 0.1
    return X


@family
def counts(rng, m, p):
    """Whole numbers, and their total."""
    X = rng.poisson(10 ** rng.uniform(-1, 3, p), (m, p))
    X[:, -1] = X[:, :-1].sum(axis=1)
    return X


@family
def timestamps(rng, m, p):
    """Ones, int64 milliseconds over an hour, and counts."""
    times = 1_700_000_000_000 + np.sort(rng.integers(0, 3_600_000, m))
    X = with_ones(np.c_[times, rng.poisson(5, (m, p))])[:, :p]
    return X, combination(rng, X - X[0])


@family
def heavy_tails(rng, m, p):
    return rng.standard_t(1.5, (m, p)) * rng.lognormal(0, 1, (m, 1))


@family
def one_wild_row(rng, m, p):
    X = neighbours(0.5, rng, m, p)
    X[m // 2] = 9_999_999
    return X, X @ rng.standard_normal(p)


# Smooth, nearly dependent columns


def gaussians(points, centres, width):
    return np.exp(-(((points[:, None] - centres) / width) ** 2))


def kernel(width, rng, m, p):
    x = np.linspace(0, 1, m)
    return gaussians(x, np.linspace(0, 1, p), width), np.sin(7 * x)


for _width in (0.05, 0.2):
    FAMILIES[f"kernel {_width}"] = functools.partial(kernel, _width)


@family
def single_precision_kernel(rng, m, p):
    X, y = kernel(0.2, rng, m, p)
    return X.astype(np.float32), y


@family
def spectra(rng, m, p):
    """Mixtures of 25 peaks; the target is one peak's share."""
    shares = rng.random((m, 25))
    peaks = gaussians(np.linspace(0, 1, 25), np.linspace(0, 1, p), 0.0032**0.5)
    return shares @ peaks, shares[:, 12]


@family
def single_precision_spectra(rng, m, p):
    X, y = spectra(rng, m, p)
    return (X + 1e-5 * rng.standard_normal(X.shape)).astype(np.float32), y


@family
def raw_powers(rng, m, p):
    x = rng.random(m)
    return np.vander(x, p, increasing=True), np.sin(7 * x)


@family
def powers_of_years(rng, m, p):
    """Powers up to the eighth, then ordinary columns."""
    x = rng.uniform(1990, 2020, m)
    powers = np.vander(x, min(p, 9), increasing=True)
    return np.c_[powers, rng.standard_normal((m, p))][:, :p], np.sin(x / 5)


@family
def overlapping_seasons(rng, m, p):
    """Daily and weekly Fourier terms of hourly data. Every seventh weekly one is a daily one."""
    n_daily = p // 8
    cycles = [(24, k + 1) for k in range(n_daily)] + [(168, k + 1) for k in range(p)]
    angles = [2 * np.pi * k * np.arange(m) / period for period, k in cycles]
    return with_ones(np.column_stack([f(a) for a in angles for f in (np.sin, np.cos)]))[:, :p]


@family
def low_rank(rng, m, p):
    rank = max(min(m, p) // 3, 1)
    return rng.standard_normal((m, rank)) @ rng.standard_normal((rank, p))


@family
def kahan(rng, m, p):
    """Kahan's matrix, which is nearly singular although no pivot is small."""
    n = min(m, p)
    triangle = (np.eye(n, p) - 0.6 * np.triu(np.ones((n, p)), 1)) * 0.8 ** np.arange(n)[:, None]
    return np.linalg.qr(rng.standard_normal((m, n))).Q @ triangle


@family
def complex_low_rank(rng, m, p):
    X = low_rank(rng, 2 * m, p)
    return (X[:m] + 1j * X[m:]) * np.exp(2j * np.pi * rng.random(p)) * 10 ** rng.uniform(-2, 2, p)


@family
def complex_exponentials(rng, m, p):
    """Damped waves on a grid of frequencies that is finer than the record resolves."""
    t = np.linspace(0, 1, m)[:, None]
    return np.exp((2j * np.pi * np.linspace(0, 4, p) - 1) * t), np.exp(14j * t[:, 0])


# Collinear columns, after steps that round them


def collinear(rng, m, p):
    """Every third column is the sum of the two before it."""
    X = 50 + 5 * rng.standard_normal((m, p))
    n = p // 3
    X[:, 2::3] = X[:, ::3][:, :n] + X[:, 1::3][:, :n]
    return X


@family
def standardised(rng, m, p):
    X = collinear(rng, m, p)
    return (X - X.mean(axis=0)) / X.std(axis=0)


@family
def principal_components(rng, m, p):
    """All the scores, of which the last are only rounding."""
    X = collinear(rng, m, p)
    X -= X.mean(axis=0)
    return X @ np.linalg.eigh(X.T @ X).eigenvectors[:, ::-1]


@family
def demeaned(rng, m, p):
    """Less each group's mean, which leaves only rounding of the last column."""
    X, groups = collinear(rng, m, p), np.arange(m) // 5
    X[:, -1] = rng.random(m)[groups]
    means = np.add.reduceat(X, np.arange(0, m, 5)) / np.bincount(groups)[:, None]
    return X - means[groups]


@family
def differenced(rng, m, p):
    return np.diff(1000 + collinear(rng, m + 1, p).cumsum(axis=0) / m, axis=0)


def through_text(X, digits=15):
    return np.array([float(f"{cell:.{digits}g}") for cell in X.flat]).reshape(X.shape)


@family
def text(rng, m, p):
    return through_text(collinear(rng, m, p))


@family
def single_precision(rng, m, p):
    return collinear(rng, m, p).astype(np.float32)


COMPLEX = [name for name in FAMILIES if name.startswith("complex")]
REAL = [name for name in FAMILIES if name not in COMPLEX]
