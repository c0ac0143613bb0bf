"""Pickles are plain, and those of every format keep opening."""

import io
import pickle

import numpy as np
import pytest
from pickled import FOLDER, PublicOnly, Y, assert_alike, behaviour, examples, fitted_estimators

import fastreg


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
