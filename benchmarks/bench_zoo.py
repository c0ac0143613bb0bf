"""The estimator beside scikit-learn's, on the families that the tests use."""

import pytest
import zoo
from sklearn import linear_model

from fastreg.sklearn import LinearRegression

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")


@pytest.mark.parametrize("name", zoo.REAL)
def test_zoo_estimator(race, name):
    X, y = zoo.draw(name, 50_000, 20)
    peer = (lambda: linear_model.LinearRegression().fit(X, y), 1)
    race(lambda: LinearRegression().fit(X, y), {"scikit-learn": peer})
