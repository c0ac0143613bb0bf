"""The drop-ins beside their originals, on the families that the tests use."""

import numpy as np
import pytest
import zoo
from sklearn import linear_model

import fastreg
from fastreg.sklearn import LinearRegression

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")
SHAPES = {"tall": (50_000, 20), "square": (300, 300), "wide": (100, 1000)}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", zoo.REAL)
def test_zoo_lstsq(race, name, shape):
    X, y = zoo.draw(name, *SHAPES[shape])
    peer = (lambda: np.linalg.lstsq(X, y), 1 if shape == "tall" else None)
    race(lambda: fastreg.lstsq(X, y), {"lstsq": peer})


@pytest.mark.parametrize("name", zoo.REAL)
def test_zoo_estimator(race, name):
    X, y = zoo.draw(name, *SHAPES["tall"])
    peer = (lambda: linear_model.LinearRegression().fit(X, y), 1)
    race(lambda: LinearRegression().fit(X, y), {"scikit-learn": peer})
