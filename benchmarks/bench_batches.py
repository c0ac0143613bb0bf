from functools import partial

import numpy as np
import polars as pl
import polars_ds as pds
import polars_ols  # noqa: F401
import pytest
import xarray as xr
from problems import linear
from scipy.signal import detrend

import fastreg

M = 1_000_000


def frame_of(X, y):
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(X.T)} | {"y": y})


@pytest.mark.parametrize(
    ("m", "p"), [(9, 1), (9, 2), (9, 8), (30, 1), (30, 4), (77, 7), (100, 1), (100, 3), (100, 8)]
)
def test_stacked(race, m, p):
    X, y = linear(40_000 * m, p)
    X, y = X.reshape(-1, m, p), y.reshape(-1, m)
    peer = (lambda: np.linalg.solve(X.mT @ X, X.mT @ y[..., None]), 4)
    race(lambda: fastreg.stacked(X, y), {"batched solve": peer})


@pytest.mark.parametrize("keys", ["integers", "text"])
def test_grouped(race, rng, keys):
    X, y = linear(M, 4)
    by = pl.Series("by", rng.integers(0, 10_000, M)).cast(pl.String if keys == "text" else pl.Int64)
    frame = frame_of(X, y).with_columns(by)
    fit = pds.lin_reg("x0", "x1", "x2", "x3", target="y", add_bias=True)
    race(
        lambda: fastreg.grouped(X, y, by), {"polars-ds": (lambda: frame.group_by("by").agg(fit), 5)}
    )


@pytest.mark.parametrize(
    ("window", "groups"),
    [(5, None), (20, None), (250, None), (50_000, None), (60, "in turn"), (60, "at random")],
)
def test_rolling_beta(race, rng, window, groups):
    X, y = linear(M, 1)
    by = groups and (np.arange(M) % 2000 if groups == "in turn" else rng.integers(0, 2000, M))
    frame = frame_of(X, y).with_columns(by=by)
    beta = pl.rolling_cov("x0", "y", window_size=window) / pl.col("x0").rolling_var(window)
    peer = (lambda: frame.select(beta.over("by") if groups else beta), 1)
    race(lambda: fastreg.rolling(X, y, window, by=by), {"polars": peer})


@pytest.mark.parametrize(("p", "window"), [(3, 20), (4, 250), (4, 50_000)])
def test_rolling(race, p, window):
    X, y = linear(M, p)
    frame, names = frame_of(X, y), [f"x{j}" for j in range(p)]
    fit = pds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True)
    other = pl.col("y").least_squares.rolling_ols(
        *names, window_size=window, add_intercept=True, mode="coefficients"
    )
    peers = {"polars-ds": fit, "polars-ols": other}
    race(
        lambda: fastreg.rolling(X, y, window),
        {name: (partial(frame.select, peer), 20) for name, peer in peers.items()},
    )


@pytest.mark.parametrize("p", [1, 4])
@pytest.mark.parametrize("kind", ["time", "decay", "decay in a window", "decay in time"])
def test_other_windows(race, rng, p, kind):
    (X, y), on = linear(M, p), rng.geometric(0.5, M).cumsum()
    options = {
        "time": {"window": 500, "on": on},
        "decay": {"window": None, "halflife": 60},
        "decay in a window": {"window": 250, "halflife": 60},
        "decay in time": {"window": None, "halflife": 120, "on": on},
    }[kind]
    peer = (lambda: fastreg.rolling(X, y, 250), 1 / 1.5)
    race(lambda: fastreg.rolling(X, y, **options), {"rows": peer})


@pytest.mark.parametrize("job", ["whole", "gaps", "detrend"])
def test_cube(race, rng, job):
    days, cube = np.arange(365.0), 280 + rng.standard_normal((365, 200, 250))
    cube[(rng.random(cube.shape) < 0.05) & (job == "gaps")] = np.nan
    array = xr.DataArray(cube, {"time": days}, ("time", "lat", "lon"))
    fit = partial(fastreg.stacked, days, cube, axis=0, degree=1, missing="drop")
    if job == "detrend":
        race(lambda: fit().residuals(days, cube), {"scipy": (lambda: detrend(cube, axis=0), 8)})
    else:
        race(fit, {"xarray": (lambda: array.polyfit("time", 1), 50 if job == "gaps" else 20)})


@pytest.mark.parametrize(
    "case", ["a tenth", "expanding", "fading", "constant", "collinear", "one huge group"]
)
def test_ten_times_the_rows(race, case):
    def call(m):
        (X, y), weights, window = linear(m, 3), None, m // 10 if case == "a tenth" else None
        if case == "one huge group":
            return partial(
                fastreg.grouped, X, y, np.where(np.arange(m) % 5, -1, np.arange(m) // 50)
            )
        if case == "fading":
            weights = 0.97 ** (np.arange(m) % 30_000)[::-1]
        elif case == "constant":
            X[:, 1], weights = 0.1, 1.0 + (np.arange(m) == 5)
        elif case == "collinear":
            X[:, 2] = (X[:, 0] + X[:, 1]).round(10)
        return partial(fastreg.rolling, X, y, window, weights=weights)

    m = 30_000 if case in ("fading", "constant", "collinear") else M
    race(call(10 * m), {"a tenth of them": (call(m), 1 / 11)})


@pytest.mark.parametrize(
    ("shape", "call", "limit"),
    [
        ((10_100, 200), "rolling(X, y, 10_000)", 33 + 40),
        ((5 * M, 2), "rolling(X, y, 10**5, by=by % 7)", 5 * (88 + 8) + 80),
        ((5 * M, 2), "grouped(X, y, by)", 5 * 8 + 20),
    ],
)
def test_memory(added_memory, shape, call, limit):
    """The results, an index for each row if there are groups, and tens of megabytes."""
    setup = f"X = rng.random({shape}); y = X[:, 0] + rng.random(len(X)); by = (1e4 * y).astype(int)"
    added_memory(setup, f"fastreg.{call}", limit)
