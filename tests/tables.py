"""A table with two factors, in each library, and the dummies that it stands for."""

import numpy as np
import pandas as pd
import pyarrow as pa
from libraries import HAS_POLARS, pl

SIZES = ["unused", "small", "medium", "large"]  # in the type's order, which is not the sorted one


def table(rng, m=120):
    """X and y."""
    X = pd.DataFrame(
        {
            "a": rng.standard_normal(m),
            "size": pd.Categorical(rng.choice(SIZES[1:], m), SIZES),
            "b": rng.integers(1000, 1020, m),
            "town": pd.Categorical(rng.choice(list("pqrs"), m)),
        }
    )
    return X, (X.a + X["size"].cat.codes - X.town.cat.codes).to_numpy() + rng.standard_normal(m)


def dummies(X, intercept=True):
    """As floats, under the names of their terms."""
    columns, drops_first = {}, intercept
    for name, values in X.items():
        if values.dtype != "category":
            columns[name] = values
            continue
        for level in values.cat.remove_unused_categories().cat.categories[int(drops_first) :]:
            columns[f"{name}[{level}]"] = values == level
        drops_first = True
    return pd.DataFrame(columns, X.index).astype(float)


def to_polars(X):
    types = {"size": pl.Enum(SIZES), "town": pl.Categorical}
    return pl.DataFrame(
        pl.Series(name, column.to_pylist(), types.get(name))
        for name, column in zip(X, to_arrow(X).columns, strict=True)
    )


def to_arrow(X):
    return pa.Table.from_pandas(X, preserve_index=False)


def in_chunks(X):
    whole = to_arrow(X)
    return pa.concat_tables([whole[:7], whole[7:7], whole[7:]])


LIBRARIES = {
    "pandas": lambda X: X,
    "pandas on Arrow": lambda X: (
        to_arrow(X).to_pandas(types_mapper=pd.ArrowDtype).set_axis(X.index)
    ),
    "pyarrow": in_chunks,
} | ({"polars": to_polars} if HAS_POLARS else {})


def assert_same_fit(got, want):
    assert (got.terms, got.n_obs, got.df_resid) == (want.terms, want.n_obs, want.df_resid)
    for name in ("coef", "stderr", "r2"):
        np.testing.assert_allclose(getattr(got, name), getattr(want, name), 1e-9, 1e-12)
