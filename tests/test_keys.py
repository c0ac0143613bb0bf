"""The keys of groups: text, numbers, records and several columns."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from libraries import ARROW_BACKENDS, pl
from many import assert_fresh
from numpy.testing import assert_allclose, assert_array_equal

import fastreg

FRAMES = {
    "pandas": pd.DataFrame,
    "index": lambda keys: pd.MultiIndex.from_frame(pd.DataFrame(keys)),
    "series": lambda keys: [pd.Series(values, name=name) for name, values in keys.items()],
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_several_keys(rng, kind):
    x, y = rng.standard_normal((2, 900))
    keys = {
        "firm": rng.choice(["b", "a", None], 900).tolist(),
        "year": rng.integers(2020, 2023, 900),
    }
    by, table = FRAMES[kind](keys), pd.DataFrame(keys | {"x": x, "y": y})
    fits = pickle.loads(pickle.dumps(fastreg.grouped(x, y, by, missing="drop")))
    assert fits.keys.tolist() == [(firm, year) for firm in "ab" for year in (2020, 2021, 2022)]
    for backend in ARROW_BACKENDS:
        assert np.asarray(fits.to_frame(backend)["year"]).tolist() == [2020, 2021, 2022] * 2
    joined = table.merge(fits.to_frame(), "left", ["firm", "year"])
    residuals = fits.residuals(x, y, FRAMES[kind](dict(reversed(keys.items()))))
    assert_allclose(residuals, y - joined.coef_intercept - joined.coef_x1 * x, atol=1e-14)
    last = table[(table.firm == "b") & (table.year == 2022)]
    assert_fresh(fits, 5, last.x, last.y)
    windows = fastreg.rolling(x, y, None, by=by, missing="drop")
    assert_allclose(windows.coef[last.index[-1]], fits.coef[5], rtol=1e-13)
    with pytest.raises(ValueError, match="key a, 1999 at row 0"):
        fits.predict([0], FRAMES[kind]({"firm": ["a"], "year": [1999]}))


WORDS = ["", "a", "ab", "abc", "é", "abcd", "abcdefg", "abcdefgh", "abcdefghijkl", "abcdefghijklm"]
WORDS += ["abcdefgh" + middle + "stuvwxyz" for middle in ("", "1", "2", "1" * 20, "1" * 19 + "2")]
TEXTS = {
    "numpy": lambda words: np.ma.masked_equal(np.array(words, str), "None"),
    "pandas": pd.Series,
    "categories": pd.Categorical,
    "polars": lambda words: pl.concat([pl.Series(words[:7]), pl.Series(words)[7:]], rechunk=False),
    "enum": lambda words: pl.Series(words, dtype=pl.Enum(WORDS)),
    "pyarrow": lambda words: pa.chunked_array([words[:7], [], pa.array(words)[7:]]),
    "views": lambda words: pa.array(words, pa.string_view()),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_is_hashed_whole(rng, kind):
    codes = rng.integers(0, len(WORDS) + 1, 270_000)
    by = TEXTS[kind](np.array([*WORDS, None], object)[codes].tolist())
    fits = fastreg.grouped(np.empty((len(codes), 0)), codes, by, missing="drop")
    assert fits.keys.tolist() == sorted(WORDS)
    assert_array_equal(fits.coef[:, 0], np.argsort(WORDS))
    assert_array_equal(fits.n_obs, np.bincount(codes)[np.argsort(WORDS)])


def test_equal_numbers_are_one_key():
    by = np.tile([0.0, -0.0, 1e300, np.nan, -np.nan], 99)
    fits = fastreg.grouped(np.arange(495), np.arange(495), by, missing="drop")
    assert_array_equal([fits.keys, fits.n_obs], [[0, 1e300], [198, 99]])


def test_a_huge_group_among_tiny_ones(rng):
    by = np.where(np.arange(400_000) % 50, -1, np.arange(400_000) // 500)
    X, y, results = rng.random((400_000, 2)), rng.random(400_000), []
    for n in (1, 2):
        with fastreg.threads(n):
            results.append(fastreg.grouped(X, y, by))
    assert_array_equal(results[0].coef, results[1].coef)
    for key in (-1, 0, 799):
        assert_fresh(results[1], key + 1, X[by == key], y[by == key])


x = np.arange(6.0)


def test_records_are_keys():
    by = pd.DataFrame({"g": [0, 1] * 3, "s": list("ab" * 3)}).to_records(index=False)
    fits = pickle.loads(pickle.dumps(fastreg.grouped(x, x, by)))
    assert fits.keys.tolist() == [(0, "a"), (1, "b")]
    assert_allclose(fits.predict([7, 8], fits.keys), [7, 8])
