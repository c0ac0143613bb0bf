"""`piecewise` with linear terms beside the curve."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from libraries import pl
from numpy.testing import assert_allclose, assert_array_equal
from oracle import fractions, solve

import fastreg

shapes = pytest.mark.parametrize(("degree", "jumps"), [(1, False), (1, True), (0, True)])


def terms(x, z, knots, degree=1, jumps=False):
    lines = [x, *(np.maximum(x - t, 0) for t in knots)] * degree
    return np.column_stack([*lines, *[(x > t).astype(int) for t in knots] * jumps, z])


def problem(rng, m, noise=0.3):
    """One covariate follows the curve, and so competes with the knots."""
    x = rng.uniform(0, 10, m)
    z = np.c_[np.sin(x) + rng.normal(0, 0.2, m), rng.standard_normal(m)]
    return x, z, abs(x - 4) + z @ [2, -1] + rng.normal(0, noise, m)


@shapes
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_known_knots_against_the_exact_solution(rng, degree, jumps, offset):
    x, z, y = problem(rng, 200)
    x, z, knots = x + offset, z * [1, 1e-7] + [offset, 0], np.array([3.1, 6.2]) + offset
    fit = fastreg.piecewise(x, y, knots=knots, degree=degree, jumps=jumps, covariates=z)
    exact = solve(terms(fractions(x), fractions(z), fractions(knots), degree, jumps), y)
    assert_allclose(fit.coef, exact.coef, rtol=1e-13)
    assert_allclose(fit.stderr, exact.stderr, rtol=1e-9)
    assert (fit.terms[-2:], fit.degree, fit.slopes.shape) == (("z1", "z2"), degree, (3,))


@shapes
@pytest.mark.parametrize(("n_knots", "m", "fineness"), [(1, 30, 20), (2, 20, 4), (3, 16, 2)])
def test_never_worse_than_a_grid(rng, degree, jumps, n_knots, m, fineness):
    for _ in range(6):
        x, z, y = problem(rng, m, rng.choice([0.1, 2]))
        x[:2], weights = x[2:4], rng.lognormal(size=m)
        points, step = np.unique(x), 1 if jumps else 1 / fineness
        places = np.interp(np.arange(jumps / 2, len(points) - 1, step), range(len(points)), points)
        knots = np.array(list(itertools.combinations(places, n_knots)))
        ends = np.pad(knots, [(0, 0), (1, 1)], constant_values=(-1, 11))[..., None]
        knots = knots[((ends[:, :-1] <= points) & (points <= ends[:, 1:])).sum(2).min(1) >= 2]
        tables = np.array([np.c_[x**0, terms(x, z, t, degree, jumps), y] for t in knots])
        least = (np.linalg.qr(tables * weights[:, None] ** 0.5, "r")[:, -1, -1] ** 2).min()
        fit = fastreg.piecewise(
            x, y, n_knots=n_knots, degree=degree, jumps=jumps, covariates=z, weights=weights
        )
        assert fit.rss <= least * (1 + 1e-9)
        ends = itertools.pairwise([-1, *fit.knots, 11])
        assert min(((a <= points) & (points <= b)).sum() for a, b in ends) >= 2


@pytest.mark.parametrize("m", [60, 25_000])
def test_noise_free_data_gets_its_true_knots(rng, m):
    x, z, y = problem(rng, m, 0)
    fit = fastreg.piecewise(x, y + abs(x - 7), n_knots="auto", covariates=z)
    assert_allclose(fit.knots, [4, 7], rtol=1e-12)


@pytest.mark.parametrize("cov", ["classical", "HC1"])
def test_errors_allow_for_the_search(rng, cov):
    x, z, y = problem(rng, 100)
    fit = fastreg.piecewise(x, y, n_knots=1, covariates=z, cov=cov)
    table = np.c_[terms(x, z, fit.knots), x > fit.knots]
    want = fastreg.ols(table, y, cov=cov)
    assert abs(want.coef[-1]) < 1e-9  # the knot is between two points
    assert_allclose(fit.stderr, want.stderr[:-1])
    assert_allclose(fit.knots_stderr, want.stderr[-1] / abs(want.coef[2]))
    assert_allclose(fit.interval(x, covariates=z), want.interval(table))
    assert_allclose(fit.influence(x, y, covariates=z).leverage, want.influence(table, y).leverage)
    assert_array_equal(fit.anova().df, [1, 2, 1, 1, 94])


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_times_and_gaps(rng, library):
    x, z, y = problem(rng, 60)
    days = (x * 1000).astype("M8[D]").astype("M8[ms]")
    want = fastreg.piecewise(days[1:], y[1:], n_knots=2, covariates=z[1:])
    z[0, 1] = np.nan
    frame = library.DataFrame({"day": days, "a": z[:, 0], "b": z[:, 1]})
    fit = fastreg.piecewise(
        frame["day"], y, n_knots=2, covariates=frame[["a", "b"]], missing="drop"
    )
    fit = pickle.loads(pickle.dumps(fit))
    assert fit.terms[1:] == ("day", "(day-t1)+", "(day-t2)+", "a", "b")
    values = want.predict(days, covariates=z)
    assert_allclose(fit.predict(days, covariates=frame[["b", "a"]]), values)
    assert_allclose(fit.predict(frame), values)
    assert_allclose(fit.predict(days[1], covariates=z[1]), values[1])
    assert_allclose(want.residuals(days, y, covariates=frame[["a", "b"]]), y - values, atol=1e-13)


@pytest.mark.parametrize("n_knots", [1, 2])
def test_an_aliased_covariate_changes_nothing(rng, n_knots):
    x, z, y = problem(rng, 50)
    with pytest.warns(fastreg.RankWarning, match="z3"):
        fit = fastreg.piecewise(x, y, n_knots=n_knots, covariates=np.c_[z, 2 * x, x**0])
    assert_allclose(fit.knots, fastreg.piecewise(x, y, n_knots=n_knots, covariates=z).knots)


def test_errors(rng):
    x, z, y = problem(rng, 30)
    fit = fastreg.piecewise(x, y, knots=[4], covariates=z)
    for call, message in [
        (lambda: fit.predict(x), "needs covariates="),
        (lambda: fit.predict(x, covariates=z[:, 0]), "2 columns but the fit has 3"),
        (lambda: fastreg.piecewise(x, y, knots=[4]).predict(x, covariates=z), "no covariates"),
        (lambda: fastreg.piecewise(x, y, knots=[4], covariates=z[1:]), "covariates has 29"),
        (lambda: fastreg.piecewise(x, y, knots=[4], covariates=z * np.nan), "'z1', is missing"),
        (lambda: fastreg.piecewise(x, y, knots=[40], covariates=z * 99), "inside the range"),
        (lambda: fastreg.piecewise(z, y, knots=[0], covariates=z), "one variable"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_knots_on_adjacent_points():
    """There, a step can stand in for a hinge."""
    x, y = np.arange(20.0), np.r_[0, -2, -1, -1, 3, 0, 100 + np.arange(14) % 3]
    options = {"covariates": x > 10}
    want = fastreg.piecewise(x, y, knots=[5, 6], **options).rss
    assert fastreg.piecewise(x, y, n_knots=2, **options).rss <= want * (1 + 1e-9)


def test_one_value_serves_every_row(rng):
    x, y, z = rng.random((3, 20))
    fit = fastreg.piecewise(x, y, n_knots=1, covariates=z)
    assert list(fit.predict(x, covariates=2)) == list(fit.predict(x, covariates=np.full(20, 2)))
    with pytest.raises(ValueError, match="needs covariates="):
        fit.predict([1, 2])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("options", [{"n_knots": 1}, {"knots": [4], "through": (0, 0)}])
def test_factors_equal_their_dummies(rng, library, options):
    x, z, y = problem(rng, 60)
    batch = np.array([*"abc" * 19, "d", None, "a"])
    x[-3], dummies = np.nan, np.c_[z[:, 0], batch == "b", batch == "c"]
    dummies[-2] = np.nan
    table = pd.DataFrame({"z": z[:, 0], "batch": pd.Categorical(batch), "one": "same"})
    table = library(table.astype({"one": "category"}))
    want = fastreg.piecewise(x, y, covariates=dummies, missing="drop", **options)
    fit = fastreg.piecewise(x, y, covariates=table, missing="drop", **options)
    fit = pickle.loads(pickle.dumps(fit))
    assert fit.terms[-3:] == ("z", "batch[b]", "batch[c]")
    assert_allclose([fit.coef, fit.stderr], [want.coef, want.stderr], atol=1e-13)
    new = pd.DataFrame({"batch": ["c"], "z": [2], "one": "same"})
    assert_allclose(fit.predict([5], covariates=new), want.predict(5, covariates=[2, 0, 1]))
    with pytest.raises(ValueError, match="did not see: 'e'"):
        fit.predict([5], covariates=new.assign(batch="e"))


def test_one_factor_serves_every_method(rng):
    x, _, y = problem(rng, 60)
    batch = pd.Series([*"ab" * 30], dtype="category", name="batch")
    fit = fastreg.piecewise(x, y, n_knots=1, covariates=batch)
    want = fastreg.piecewise(x, y, n_knots=1, covariates=batch == "b")
    assert_allclose(fit.predict(x, covariates="b"), want.predict(x, covariates=1))
    assert_allclose(fit.predict(3, covariates="a"), want.predict(3, covariates=0))
    assert_allclose(
        fit.knots_conf_int(x, y, covariates=batch),
        want.knots_conf_int(x, y, covariates=batch == "b"),
    )


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("names", [["a", "b"], ["z1", "z2"]])
def test_covariates_are_matched_by_name(rng, library, names):
    x, z, y = problem(rng, 30)
    table = pd.DataFrame(z, columns=names)
    fit = fastreg.piecewise(x, y, knots=[4], covariates=library(table))
    want, shuffled = fit.predict(x, covariates=z), table[names[::-1]].assign(other="text")
    assert_allclose(fit.predict(x, covariates=library(shuffled)), want)
    assert_allclose(fit.predict(x[3], covariates=shuffled.iloc[3]), want[3])


def test_unnamed_covariates_are_matched_by_position(rng):
    x, z, y = problem(rng, 30)
    fit, table = fastreg.piecewise(x, y, knots=[4], covariates=z), pd.DataFrame(z, columns=[*"ba"])
    want = fit.predict(x, covariates=z)
    assert_allclose(fit.predict(x, covariates=table), want)
    assert_allclose(fit.predict(x[3], covariates=table.iloc[3]), want[3])


@shapes
def test_a_factor_is_tested_whole(rng, degree, jumps):
    x, z, y = problem(rng, 60)
    table = pd.DataFrame({"a": z[:, 0], "batch": pd.Categorical([*"pqr" * 20]), "b": z[:, 1]})
    fit = fastreg.piecewise(x, y, knots=[4], degree=degree, jumps=jumps, covariates=table)
    assert fit.test("batch") == fit.test(["batch[q]", "batch[r]"])
    anova = fit.anova()
    assert (anova.terms[-4:], list(anova.df[-4:-1])) == (
        ("a", "batch", "b", "Residuals"),
        [1, 2, 1],
    )
    assert_allclose(anova.ss.sum(), len(y) * y.var())


@pytest.mark.parametrize("reason", ["x", "y", "weights"])
def test_a_level_that_occurs_only_in_rows_left_out(rng, reason):
    x, _, y = problem(rng, 60)
    data, batch = (
        {"x": x, "y": y, "weights": np.ones(60)},
        pd.Series([*"abc" * 20], dtype="category"),
    )
    data[reason][batch == "c"] = 0 if reason == "weights" else np.nan
    fit = fastreg.piecewise(**data, n_knots=1, covariates=batch, missing="drop")
    assert np.nansum(fit.influence(*data.values(), covariates=batch).leverage) == pytest.approx(5)
    assert np.isfinite(fit.knots_conf_int(**data, covariates=batch)).all()


@shapes
@pytest.mark.parametrize("m", [7, 40])
def test_aliased_covariates_change_no_search(rng, m, degree, jumps):
    x, y, z = rng.normal(size=(3, m))
    options = {"n_knots": 1, "degree": degree, "jumps": jumps}
    more = np.column_stack([z, 2 * z, np.ones(m), *[x] * degree])
    want = fastreg.piecewise(x, y, covariates=z, **options)
    with pytest.warns(fastreg.RankWarning):
        got = fastreg.piecewise(x, y, covariates=more, **options)
    assert_allclose(got.knots, want.knots)
    pvalue = want.break_test(x, y, covariates=z).pvalue
    assert 0 < got.break_test(x, y, covariates=more).pvalue == pvalue


def test_a_level_whose_rows_lack_a_cluster_has_no_term(rng):
    x, y, keys = np.arange(30.0), rng.normal(size=30), np.r_[np.arange(28) % 7, np.nan, np.nan]
    towns = pd.DataFrame({"town": pd.Categorical(list("ab" * 14 + "cc"))})
    got, want = (
        fastreg.piecewise(
            x[:m],
            y[:m],
            knots=[9],
            covariates=towns[:m],
            cov=fastreg.Cluster(keys[:m]),
            missing="drop",
        )
        for m in (30, 28)
    )
    assert (got.terms, got.n_dropped) == (want.terms, 2)
    assert_allclose([got.coef, got.stderr], [want.coef, want.stderr])
