"""A basis that mixes derived and raw terms, on every route; and a solution as a value."""

import numpy as np
import pytest
import zoo
from numpy.testing import assert_allclose, assert_array_equal
from oracle import solve

from fastreg import _native as native
from fastreg._data.inputs import observe

KNOTS = np.array([2003.0, 2006.5])


def mixed(rng, kind, form, m=400):
    """The rows, a basis on their first column, and the columns that it stands for."""
    X = np.c_[2000 + rng.integers(0, 80, m) / 8, rng.normal(1e6, 1, m), rng.random(m) * 1e-3]
    x, domain = X[:, 0], native.interval([2000.0], [2010.0])
    basis, derived = {
        "powers": (native.legendre(domain, 2, True), np.c_[x, x**2]),
        "no constant": (native.legendre(domain, 2, False), np.c_[x, x**2]),
        "hinges": (native.hinges(domain, 0, KNOTS, False), np.c_[x, (x[:, None] - KNOTS).clip(0)]),
    }[kind]
    given = {"C": X, "F": np.asfortranarray(X), "masked": np.ma.masked_array(X, False)}
    inputs = given.get(form, native.Columns("X", (X[:, :2], X[:, 2])))
    y, weights = np.sin(x) + X[:, 1] + rng.standard_normal(m), rng.uniform(1, 2, m)
    return observe(inputs, y, weights, "drop"), basis, (np.c_[derived, X[:, 1:]], y, weights)


def exactly(basis, columns, y, weights):
    return solve(columns, y, weights=weights, intercept=basis.intercept)


kinds = pytest.mark.parametrize("kind", ["powers", "no constant", "hinges"])


@kinds
@pytest.mark.parametrize("form", ["C", "F", "masked", "panels"])
@pytest.mark.parametrize("route", ["memory", "sums", "fields"])
def test_a_mixed_basis(rng, kind, form, route):
    rows, basis, data = mixed(rng, kind, form)
    solution, exact = rows.solve(basis), exactly(basis, *data)
    if route == "sums":
        solution = native.summarise(rows, basis).solve(basis)
    elif route == "fields":
        solution = native.Solution.of(native.Basis.of(basis.fields()), solution.fields())
    coef, stderr, _ = solution.report(True)
    assert_allclose(coef, exact.coef, rtol=1e-9)
    assert_allclose(stderr, exact.stderr, rtol=1e-7)
    root = solution.to_user(solution.inverse.T[None])[0] * np.sqrt(exact.rss / exact.df)
    assert_allclose(np.linalg.norm(root, axis=1), exact.stderr, rtol=1e-7)
    errors = data[1] - native.predict(solution, rows.inputs)[:, 0]
    assert_allclose(errors**2 @ data[2], exact.rss, rtol=1e-8)


@pytest.mark.parametrize("name", ["wine", "one hot", "kernel 0.2", "timestamps"])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_solution_is_its_fields(name, intercept):
    solution = observe(*zoo.draw(name, 300, 12), None, "raise").solve(native.LINEAR[intercept])
    twin = solution.replace()
    for field, value in solution.fields().items():
        assert_array_equal(twin.fields()[field], value, err_msg=field)
    assert_array_equal(twin.report()[:2], solution.report()[:2])
    assert_array_equal(solution.replace(rss=solution.rss * 4).report()[1], 2 * twin.report()[1])
