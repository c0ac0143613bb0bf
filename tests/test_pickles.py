"""Pickles are plain, and those of every format keep opening."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pickled import DAYS, FOLDER, X, Y, examples, fitted_estimators

import fastreg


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


def sources(kind):
    return ["now", *sorted(path.name for path in FOLDER.glob(f"{kind}-*"))]


def opened(source):
    stored = pickle.dumps(examples()) if source == "now" else (FOLDER / source).read_bytes()
    return PublicOnly(io.BytesIO(stored)).load()


@pytest.mark.parametrize(
    ("source", "name"), [(source, name) for source in sources("format") for name in opened(source)]
)
def test_pickles_open_whole(source, name):
    assert_alike(behaviour(opened(source)[name]), behaviour(examples()[name]))


def opened_estimators(source):
    now = {name: model for name, (model, _) in fitted_estimators().items()}
    return pickle.loads(pickle.dumps(now) if source == "now" else (FOLDER / source).read_bytes())


def estimator_behaviour(model, X):
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    seen = {name: getattr(model, name) for name in names if name != "fit_"} | model.get_params()
    seen["predict"] = model.predict(X)
    if model.fit_ is not None:
        seen |= {"fit_.coef": model.fit_.coef, "fit_.rss": model.fit_.rss}
        if hasattr(model, "partial_fit"):
            y = np.c_[Y, Y] if model.coef_.ndim == 2 else Y
            seen["resumed"] = model.partial_fit(X * X, y).coef_
    return seen


@pytest.mark.filterwarnings("ignore::fastreg.RankWarning")
@pytest.mark.parametrize(
    ("source", "name"),
    [(source, name) for source in sources("estimators") for name in opened_estimators(source)],
)
def test_estimators_open_whole(source, name):
    fresh, inputs = fitted_estimators()[name]
    assert_alike(
        estimator_behaviour(opened_estimators(source)[name], inputs),
        estimator_behaviour(fresh, inputs),
    )


def test_a_fit_holds_no_data(rng):
    sizes = [len(pickle.dumps(fastreg.ols(*rng.random((2, m))))) for m in (100, 100_000)]
    assert sizes[1] < sizes[0] + 10


def test_a_later_format_is_refused():
    state = examples()["ols"].__getstate__() | {"format": 999}
    with pytest.raises(ValueError, match="upgrade fastreg"):
        fastreg.Fit.__new__(fastreg.Fit).__setstate__(state)
