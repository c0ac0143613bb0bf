"""One object of each stored type. Run this file to write the fixtures of a new format."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint

import fastreg
from fastreg import sklearn as estimators

X = np.array([0, 1, 2, 3, 5, 8, 9, 11, 12, 14.0])
Y = np.array([1, 3, 2, 6, 9, 7, 4, 3, 1, 2.0])
DAYS = X.astype("M8[D]")
TABLE = np.c_[X, X % 3, X % 4]
ALIASED = np.c_[X, X % 3, X + 2 * (X % 3) + 5]
WIDE = (np.arange(10)[:, None] ** 2 * np.arange(501) % 101).astype(float)
FOLDER = Path(__file__).with_name("pickles")


def examples():
    return {
        "ols": fastreg.ols(X, np.c_[Y, X * Y], weights=Y, cov="HC3"),
        "polynomial": fastreg.polynomial(X, Y, 2),
        "orthogonal": fastreg.orthogonal(X, Y, 3),
        "basis": fastreg.OrthogonalBasis(X, 3),
        "piecewise": fastreg.piecewise(DAYS, Y, n_knots=1),
        "descent": fastreg.gradient_descent(X, Y, learning_rate=0.01, max_iter=5, tol=0),
        "fits": fastreg.grouped(X, Y, list("ab" * 5)),
        "accumulator": fastreg.Accumulator().update(X, Y, Y),
        "polynomial accumulator": fastreg.Accumulator(degree=2, domain=(0, 14)).update(X, Y),
        "piecewise accumulator": fastreg.Accumulator(knots=[6]).update(X, Y),
        # Since format 2
        "constant column": fastreg.ols(np.c_[X, X**0], Y, intercept=False),
        "constant accumulator": fastreg.Accumulator(False).update(np.full(10, 4), Y),
        "leverage 1": fastreg.ols(X == 0, Y, cov="HC1"),
        "two-way": fastreg.ols(X, Y, cov=fastreg.Cluster(X % 3, X // 4)),
        "HAC": fastreg.polynomial(X, Y, 2, cov=fastreg.HAC(2)),
        "known": fastreg.ols(X, Y, weights=Y, cov="known"),
        "chosen degree": fastreg.polynomial(X, Y, "auto"),
        "automatic descent": fastreg.gradient_descent(X, Y),
        "indexed fits": fastreg.rolling(X, pd.Series(Y, pd.DatetimeIndex(DAYS, tz="UTC")), 4),
        "absorbed": fastreg.ols(X, Y, absorb=[X % 2, X % 3], cov=fastreg.Cluster(X % 2)),
        "jumps": fastreg.piecewise(DAYS, Y, n_knots=1, jumps=True),
        "steps": fastreg.piecewise(X, Y, knots=[2, 9], degree=0),
        "decaying curves": fastreg.rolling(X, Y, None, halflife=3, degree=2),
        "spline": fastreg.spline(DAYS, Y, n_knots=2, degree=2, cov="HC1"),
        "spline accumulator": fastreg.Accumulator(knots=[6], degree=2, domain=(0, 14)).update(X, Y),
        "cube": fastreg.stacked(X, TABLE[..., None] + Y[:, None, None], axis=0),
        "fits by two keys": fastreg.grouped(X, Y, [X % 2, X > 99]),
        "ridge": fastreg.ridge(X, np.c_[Y, X * Y], [0.1, 10], weights=Y),
        "penalised fits": fastreg.rolling(X, Y, 1, alpha=2),
        "bounded": fastreg.ols(X, np.c_[Y, -Y], bounds=(0, None), cov="HC1"),
        "constrained": fastreg.ols(X, Y, constraints=LinearConstraint([1, 2], 1, 1)),
        "bounded fits": fastreg.grouped(X, Y, X > 4, bounds=(0, 1)),
        "pinned": fastreg.piecewise(X, Y, knots=[6], through=(0, 0)),
        "keyed fits": fastreg.grouped(X, Y, pd.Series(list("ab" * 5), dtype="category")),
    }


def fitted_estimators():
    """Each estimator, with the X that it was fitted to."""
    linear, frame = estimators.LinearRegression, pd.DataFrame(TABLE, columns=["a", "b", "c"])
    with warnings.catch_warnings(action="ignore", category=fastreg.RankWarning):
        return {
            "linear": (linear().fit(TABLE, np.c_[Y, X * Y], Y), TABLE),
            "frame": (linear(fit_intercept=False).fit(frame, Y), frame),
            "partial": (linear().fit(TABLE[:6], Y[:6]).partial_fit(TABLE[6:], Y[6:]), TABLE),
            "aliased": (linear().fit(ALIASED, Y), ALIASED),
            "aliased partial": (linear().partial_fit(ALIASED, Y), ALIASED),
            "wide": (linear().fit(WIDE, Y), WIDE),
            "polynomial": (estimators.PolynomialRegression().fit(TABLE[:, :2], Y), TABLE[:, :2]),
            "aliased polynomial": (
                estimators.PolynomialRegression(3).fit(TABLE[:, 1:2], Y),
                TABLE[:, 1:2],
            ),
            "orthogonal": (estimators.OrthogonalPolynomialRegression(3).fit(TABLE, Y), TABLE),
            "piecewise": (estimators.PiecewiseRegression().fit(TABLE, Y), TABLE),
            "ridge": (estimators.Ridge(2).fit(WIDE, Y), WIDE),
            "best ridge": (estimators.RidgeCV().fit(TABLE, Y), TABLE),
            "positive": (linear(positive=True).fit(TABLE, Y), TABLE),
            "descent": (estimators.GradientDescentRegressor().fit(TABLE, Y), TABLE),
        }


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert module == "fastreg"
        assert name in fastreg.__all__
        return super().find_class(module, name)


def behaviour(thing):
    """Every public attribute, and what the methods give."""
    if isinstance(thing, fastreg.OrthogonalBasis):
        return {"values": thing(X), "alpha": thing.alpha}
    if isinstance(thing, fastreg.Accumulator):
        return behaviour(thing.update([4, 7], [5, 6]).fit())
    if isinstance(thing, fastreg.AbsorbedFit):
        return {"stderr": thing.stderr, "r2": thing.r2, "predict": thing.predict(X, [X % 2, X % 3])}
    x = DAYS if getattr(thing, "knots", X).dtype.kind == "M" else X
    x = np.c_[x, x**0] if "x2" in thing.terms else x
    seen = {name: getattr(thing, name, None) for name in dir(thing) if not name.startswith("_")}
    seen = {name: value for name, value in seen.items() if not callable(value)}
    if hasattr(thing, "interval"):
        seen["interval"] = thing.interval(x, "prediction", weights=2)
        if not thing._binding:
            seen["anova"] = thing.anova().ss
        seen["active"] = str(thing.active)
    if hasattr(thing, "to_frame"):
        seen["frame"] = thing.to_frame().to_csv(float_format="%.6g")
    if hasattr(thing, "to_numpy"):
        seen["series"] = thing.to_numpy().coef
    return seen | {"predict": thing.predict(x)}


def assert_alike(got, want):
    assert got.keys() == want.keys()
    for key, value in want.items():
        if np.asarray(value).dtype.kind == "f":
            assert_allclose(got[key], value, rtol=1e-9, atol=1e-13, err_msg=key)
        else:
            assert np.array_equal(got[key], value), key


if __name__ == "__main__":
    version = examples()["ols"].__getstate__()["format"]
    models = {name: model for name, (model, _) in fitted_estimators().items()}
    for name, stored in (("format", examples()), ("estimators", models)):
        if not (path := FOLDER / f"{name}-{version}.pickle").exists():
            path.write_bytes(pickle.dumps(stored, protocol=4))
