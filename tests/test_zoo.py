"""The rank rule on every family in the zoo, and on every route."""

import numpy as np
import pytest
import zoo
from contract import SHAPES, doubles, problems, rms
from numpy.testing import assert_allclose
from oracle import solve
from routes import ROUTES

import fastreg

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankWarning")


def is_kept(fit):
    return np.array([term not in fit.aliased for term in fit.terms])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", zoo.REAL)
def test_ols_fits_well_in_any_order(name, shape, intercept):
    for X, y in problems(name, SHAPES[shape]):
        fit = fastreg.ols(X, y, intercept=intercept)
        design = zoo.with_ones(doubles(X)) if intercept else doubles(X)
        rcond = 4e-7 if X.dtype == np.float32 else 1e-7  # three roundings of float32 are aliased
        numpys = rms(design @ np.linalg.lstsq(design, y, rcond)[0] - y)
        assert rms(design @ fit.coef - y) <= 2 * numpys + 1e-7 * rms(y)
        assert np.isfinite(fit.predict(X)).all()

        kept, aliased = design[:, is_kept(fit)], design[:, ~is_kept(fit)]
        basis = np.linalg.qr(kept / np.linalg.norm(kept, axis=0)).Q
        unexplained = np.linalg.norm(aliased - basis @ (basis.T @ aliased), axis=0)
        material = 1e-5 if X.dtype == np.float32 else 1e-9
        assert (unexplained <= material * np.linalg.norm(aliased, axis=0)).all()


@pytest.mark.parametrize("name", zoo.REAL)
def test_the_kept_columns_have_13_digits(name):
    X, y = zoo.draw(name, 300, 12)
    fit = fastreg.ols(X, y)
    kept = is_kept(fit)
    error = solve(X[:, kept[1:]], y).error(fit.coef[kept])
    assert error < max(1e-13, 1e-16 * fit.cond * (fit.cond > 1e10))


@pytest.mark.parametrize("name", zoo.TABLES)
def test_real_tables_fit(name):
    X, y = zoo.draw(name, 5000, 100)
    design = zoo.with_ones(X)
    design = design / np.maximum(np.linalg.norm(design, axis=0), 1)
    x, _, rank, _ = np.linalg.lstsq(design, y)
    fit = fastreg.ols(X, y)
    assert fit.rank == rank
    assert_allclose(fit.predict(X), design @ x, atol=1e-9 * abs(y).max())


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", zoo.REAL)
def test_every_route_finds_the_same_rank(name, route, intercept):
    X, y = zoo.draw(name, 200, 24, shuffled=True)
    X = doubles(X) if route == "embedded" else X
    want = fastreg.ols(X, y, intercept=intercept).rank
    assert np.ravel(ROUTES[route](X, y, intercept).rank)[-1] == want


# The most passes over 70,000 rows, on any kernels, for the families that take other than two.
PASSES = {
    1: [
        *("wine", "wine with ones", "anes96", "anes96 with ones", "digits", "independent"),
        *("correlated 0.5", "mixed units", "heavy tails", "zeros and constants", "spectra"),
    ],
    3: ["differenced", "raw powers"],
    4: ["powers of years"],
}


@pytest.mark.filterwarnings("ignore::fastreg.RankWarning")
@pytest.mark.parametrize("name", zoo.REAL)
def test_passes(name):
    most = next((n for n, names in PASSES.items() if name in names), 2)
    assert 1 <= fastreg.ols(*zoo.draw(name, 70_000, 12))._solution.n_passes <= most
