"""A factor fits as its dummies do."""

import datetime as dt
import io
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from formulaic import model_matrix
from libraries import pl
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_promise
from pickled import PublicOnly
from scipy import sparse
from tables import LIBRARIES, assert_same_fit, dummies, table

import fastreg
from fastreg._data.inputs import as_floats, select

libraries = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
Y = np.array([1.0, 2, 4, 3, 7, 5])


@libraries
@pytest.mark.parametrize("intercept", [True, False])
def test_equals_the_dummies(rng, convert, intercept):
    X, y = table(rng)
    D = dummies(X, intercept)
    fit, want = (fastreg.ols(x, y, intercept=intercept, cov="HC3") for x in (convert(X), D))
    assert_same_fit(fit, want)
    for other in LIBRARIES.values():
        assert_allclose(fit.predict(other(X[:2])), want.predict(D[:2]))
    assert_allclose(fit.residuals(convert(X), y), want.residuals(D, y), atol=1e-12)
    assert_allclose(fit.interval(convert(X)), want.interval(D))
    assert_allclose(fit.influence(convert(X), y).cooks, want.influence(D, y).cooks)


@pytest.mark.parametrize(("m", "n_towns"), [(60, 4), (8000, 24)])  # the second is scattered
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [True, False])
def test_thirteen_digits(rng, m, n_towns, intercept, is_weighted):
    X, y = table(rng, m)
    X["town"] = pd.Categorical(rng.integers(0, n_towns, m))
    X.loc[0, "size"] = "unused"  # a baseline of one row
    options = {"intercept": intercept, "weights": rng.integers(1, 9, m) if is_weighted else None}
    D = dummies(X, intercept)
    exact = assert_promise(fastreg.ols(X, y, **options), D, y, **options)
    assert exact.error(fastreg.ols(sparse.csr_array(D), y, **options).coef) < 1e-13
    total, weights = fastreg.Accumulator(intercept), options["weights"]
    for rows in np.array_split(np.argsort(-X.town.cat.codes), 3):
        total.update(X.iloc[rows], y[rows], None if weights is None else weights[rows])
    assert exact.error(total.fit().coef) < 1e-13


@libraries
def test_matches_statsmodels_with_weights_and_gaps(rng, convert):
    X, y = table(rng)
    X.loc[3, "a"] = X.loc[5, "size"] = X.loc[8, "town"] = y[13] = np.nan
    weights = rng.uniform(1, 3, len(y))
    fit = fastreg.ols(convert(X), y, weights=weights, missing="drop")
    data = X.assign(y=y, w=weights, size=X["size"].cat.remove_unused_categories()).dropna()
    want = smf.wls("y ~ size + town + a + b", data, weights=data.w).fit()
    order = [name.replace("[", "[T.").replace("intercept", "Intercept") for name in fit.terms]
    assert fit.n_dropped == 4
    assert_allclose(fit.coef, want.params[order])
    assert_allclose(fit.pvalues, want.pvalues[order], 1e-6)
    assert_allclose([fit.r2, fit.fvalue], [want.rsquared, want.fvalue])


def test_anova_has_one_row_for_a_factor(rng):
    X, y = table(rng)
    X = X[["size", "town", "a"]].assign(size=X["size"].cat.remove_unused_categories())
    got = fastreg.ols(X, y).anova()
    want = sm.stats.anova_lm(smf.ols("y ~ size + town + a", X.assign(y=y)).fit())
    assert got.terms == ("size", "town", "a", "Residuals")
    assert_allclose(np.c_[got.df, got.ss, got.ms, got.f, got.p], want, 1e-7)
    with pytest.warns(fastreg.RankWarning):
        nested = fastreg.ols(X.assign(a=(X.town == "p").astype("category"))[["a", "town"]], y)
    assert nested.anova().df.tolist() == [1, 2, len(y) - 4]


def test_a_factor_is_tested_whole_with_clustered_errors(rng):
    X, y = table(rng)
    keys = np.arange(len(y)) % 20.0
    X.loc[0, "size"], keys[0] = "unused", np.nan
    fit = fastreg.ols(X, y, cov=fastreg.Cluster(keys), missing="drop")
    want = fastreg.ols(dummies(X[1:]), y[1:], cov=fastreg.Cluster(keys[1:]))
    assert_same_fit(fit, want)
    assert_allclose(fit.test("size").pvalue, want.test(["size[medium]", "size[large]"]).pvalue)


@pytest.mark.parametrize("cause", ["weight", "missing weight", "a", "town", "y"])
@pytest.mark.parametrize("level", ["unused", "large"])
def test_a_level_in_no_counted_row_has_no_term(rng, cause, level):
    X, y = table(rng)
    X.loc[:3, "size"] = "unused"
    weights, out = np.ones(len(y)), (X["size"] == level).to_numpy()
    want = fastreg.ols(dummies(X[~out]), y[~out])
    if cause in X:
        X.loc[out, cause] = np.nan
    else:
        (y if cause == "y" else weights)[out] = 0 if cause == "weight" else np.nan
    missing = "raise" if cause == "weight" else "drop"
    fit = fastreg.ols(X, y, weights=weights, missing=missing)
    assert_same_fit(fit, want)
    assert_same_fit(fastreg.Accumulator(missing=missing).update(X, y, weights).fit(), want)
    assert_array_equal(np.isnan(fit.influence(X, y, weights).leverage), out)
    assert fastreg.stacked(X, [y, y], weights=[weights] * 2, missing=missing).terms == want.terms


@libraries
@pytest.mark.parametrize("columns", [["town"], ["a", "town"]])
@pytest.mark.parametrize("levels", ["p", "pq"])
def test_a_null_level_is_a_gap(rng, convert, columns, levels):
    X, y = table(rng, 30)
    X = X.assign(town=pd.Categorical([*np.resize(list(levels), 29), None]))[columns]
    given, target = convert(X), pa.chunked_array([y[:9], y[9:]])
    with pytest.raises(ValueError, match=r"column 'town', is missing .* at row 29"):
        fastreg.ols(given, y)
    want = fastreg.ols(dummies(X[:29]), y[:29], cov="HC1")
    fit = fastreg.ols(given, target, missing="drop", cov="HC1")
    assert_same_fit(fit, want)
    assert_same_fit(fastreg.ols(given, y, weights=np.arange(30) < 29, cov="HC1"), want)
    groups = fastreg.grouped(given, y, np.zeros(30), missing="drop")
    stack = fastreg.stacked(given, [y, y], missing="drop")
    stream = fastreg.Accumulator(missing="drop").update(given, y).fit()
    assert fit.n_dropped == stream.n_dropped == 1
    assert_allclose([groups.coef[0], stack.coef[1], stream.coef], [want.coef] * 3)
    for values in (
        fit.predict(given),
        fit.residuals(given, y),
        fit.interval(given)[:, 0],
        fit.influence(given, y).leverage,
        groups.predict(given, np.zeros(30)),
        stack.predict(given)[1],
    ):
        assert np.flatnonzero(np.isnan(values)).tolist() == [29]


@pytest.mark.parametrize(
    "series",
    [
        pd.Categorical(list("baabcc")),
        pd.CategoricalIndex(list("baabcc")),
        pd.Series(list("baabcc"), dtype="category"),
        pl.Series(list("baabcc"), dtype=pl.Categorical),
        pa.DictionaryArray.from_arrays(pa.array([1, 0, 3, 1, 4, 4], "uint8"), [*"ab", None, *"ac"]),
        pl.Series(list("baabcc"), dtype=pl.Enum(list("abc"))),
    ],
    ids=lambda series: type(series).__name__,
)
def test_a_lone_series(series):
    fit = fastreg.ols(series, Y)
    assert fit.terms == ("intercept", "x1[b]", "x1[c]")
    for new in (
        ["c", "a"],
        np.array(["c", "a"]),
        pl.Series("any", ["c", "a"]),
        pa.array(["c", "a"]),
    ):
        assert_allclose(fit.predict(new), [6, 3])
    assert_allclose(fit.predict("b"), [2])
    assert fastreg.stacked(series, [Y, Y]).terms == fit.terms


def test_chunks_with_their_own_dictionaries(rng):
    cells = rng.choice([f"level {j}" for j in range(200)], 900).tolist()
    narrow = pa.dictionary(pa.int8(), pa.string())
    parts = [
        pa.array(cells[i : i + 100]).dictionary_encode().cast(narrow) for i in range(0, 900, 100)
    ]
    parts.append(
        pa.DictionaryArray.from_arrays(pa.array([0, None], "int8"), pa.array([None], "str"))
    )
    y = rng.random(902)
    got = fastreg.ols(pa.chunked_array(parts), y, missing="drop")
    assert_same_fit(got, fastreg.ols(pa.array(cells).dictionary_encode(), y[:900]))


DAYS = [dt.datetime(2020, 1, day) for day in (1, 2, 3)]


@pytest.mark.parametrize(
    ("levels", "name"),
    [
        ([1, 5, 7], "5"),
        ([0.5, 1.5, 2.0], "1.5"),
        (DAYS, "2020-01-02"),
        ([day.date() for day in DAYS], "2020-01-02"),
        ([day.replace(tzinfo=dt.UTC) for day in DAYS], "2020-01-02 00:00:00+00:00"),
        ([day - DAYS[0] for day in DAYS], "1 day, 0:00:00"),
        (list(pd.interval_range(0, 15, 3)), "(5, 10]"),
    ],
)
def test_levels_of_other_types(levels, name):
    cells = [levels[i] for i in (1, 0, 0, 1, 2, 2)]
    fit = fastreg.ols(pd.DataFrame({"k": pd.Categorical(cells)}), Y)
    fit = PublicOnly(io.BytesIO(pickle.dumps(fit))).load()
    assert fit.terms[1] == f"k[{name}]"
    others = [] if isinstance(levels[0], pd.Interval) else [pl.Series(cells), pa.array(cells)]
    for new in (cells, pd.Series(cells), *others):
        assert_allclose(fit.predict(new), [2, 3, 3, 2, 6, 6])


def test_predict_matches_levels_by_value(rng):
    X, y = table(rng)
    fit = fastreg.ols(X, y)
    want, text = fit.predict(X), X.astype({"size": str, "town": object})
    shuffled = X.assign(town=X.town.cat.set_categories(list("zsrqp"))).iloc[:, ::-1]
    for new in (text, shuffled, pl.from_pandas(text), text.to_numpy(), text.to_numpy().tolist()):
        assert_array_equal(fit.predict(new), want)
    assert fit.predict(text[:0]).shape == (0,)
    assert np.isnan(fit.predict(text.assign(town=None))).all()
    with pytest.raises(ValueError, match=r"column 'size', has levels .* not see: 'unused'"):
        fit.predict(X.assign(size="unused"))
    with pytest.raises(ValueError, match="lacks the fitted columns town"):
        fit.predict(X.drop(columns="town"))
    for wrong in (dummies(X).to_numpy(), X.a):
        with pytest.raises(ValueError, match=r"the fit has 4 \(a, size, b, town\)"):
            fit.predict(wrong)
    with pytest.raises(TypeError, match="column 'b', holds categories"):
        fit.predict(X.astype({"b": "category"}))


@pytest.mark.parametrize("intercept", [True, False])
def test_many_fits(rng, intercept):
    X, y = table(rng, 400)
    by, D = rng.integers(0, 3, 400).astype(float), dummies(X, intercept)
    for fit in (
        lambda x: fastreg.grouped(x, y, by, intercept=intercept),
        lambda x: fastreg.rolling(x, y, 90, intercept=intercept),
        lambda x: fastreg.stacked(x, [y, y * y], intercept=intercept),
    ):
        got, want = PublicOnly(io.BytesIO(pickle.dumps(fit(X)))).load(), fit(D)
        assert got.terms == want.terms
        assert_allclose(got.coef, want.coef, 1e-9)
        assert_allclose(got.predict(X), want.predict(D), 1e-9)
    X.loc[0, "size"], by[0] = "unused", np.nan
    options = {"by": by, "missing": "drop", "intercept": intercept}
    assert fastreg.grouped(X, y, **options).terms == want.terms
    assert fastreg.rolling(X, y, 90, **options).terms == want.terms


@pytest.mark.parametrize(
    "call",
    [
        lambda k: fastreg.polynomial(k, Y, 1),
        lambda k: fastreg.orthogonal(k, Y, 1),
        lambda k: fastreg.piecewise(k, Y, knots=[2]),
        lambda k: fastreg.gradient_descent(k, Y),
        lambda k: fastreg.grouped(k, Y, Y > 3, degree=1),
        lambda k: fastreg.stacked(k, [Y, Y], degree=1),
        lambda k: fastreg.Accumulator(degree=1, domain=(0, 3)).update(k, Y),
        lambda k: fastreg.Accumulator(knots=[2]).update(k, Y),
        lambda k: fastreg.ols(Y, k),
        lambda k: fastreg.ols(Y, Y, weights=k),
        lambda k: fastreg.ols(Y, Y).predict(k),
    ],
)
def test_refused_where_numbers_are_needed(call):
    cells = [1, 2, 3, 1, 2, 3]
    for column in (pd.Series(cells, dtype="category"), pa.array(cells).dictionary_encode()):
        with pytest.raises(TypeError, match="holds categories"):
            call(column)


def test_text_points_to_the_cast():
    with pytest.raises(TypeError, match=r"column 'k', holds text.*astype\('category'\)"):
        fastreg.ols(pd.DataFrame({"k": list("aabbcc")}), Y)


def test_too_many_levels():
    m = np.arange(12_000)
    for X in ({"firm": m}, {"year": m % 5000, "firm": m % 6000}):
        with pytest.raises(ValueError, match=r"'firm' has \d+,000 levels.*absorb="):
            fastreg.ols(pd.DataFrame(X, dtype="category"), m)
    assert len(fastreg.ols(pd.Categorical(m[:6] % 2, m), Y).terms) == 2


def test_selecting_columns_of_a_factor(rng):
    X, y = table(rng)
    inputs = fastreg.ols(X, y)._schema.match(X)
    assert_array_equal(as_floats(select(inputs, [5, 4, 0])), dummies(X).iloc[:, [5, 4, 0]])


def test_times_beside_a_factor():
    X = pd.DataFrame({"k": pd.Categorical(list("abcabc")), "t": pd.date_range("2020", periods=6)})
    fit = fastreg.ols(X, Y)
    assert "slopes on t are" in repr(fit)
    with pytest.raises(TypeError, match="column 't', holds numbers"):
        fit.predict(X.assign(t=1))


def test_display(rng):
    X = pd.DataFrame({"k": pd.Categorical([f"<b>${j % 40:02}^$" for j in range(200)])})
    X["last"], y = rng.random((2, 200))
    fit = fastreg.ols(X, y)
    for text in (repr(fit), repr(fit.summary()), repr(fastreg.stacked(X, [y]))):
        assert text.count("k[") == 6
        assert "k[... 34 more]" in text
        assert "last" in text
    assert "<b>" not in fit._repr_html_()
    fit.plot_diagnostics(X, y).canvas.draw()
    fastreg.ols(X.k[::20], y[:10]).plot(X.k[::20], y[:10]).figure.canvas.draw()
    plt.close("all")


@pytest.mark.parametrize("output", ["pandas", "numpy", "sparse"])
def test_formulaics_model_matrices(rng, output):
    X, y = table(rng)
    data, formula = X.assign(y=y), "y ~ town * a + np.log(b)"
    left, right = model_matrix(formula, data, output=output)
    left = left.toarray() if output == "sparse" else left
    fit, want = fastreg.ols(right, left, intercept=False), smf.ols(formula, data).fit()
    names = list(right.model_spec.column_names)
    assert output != "pandas" or list(fit.terms) == names
    assert_allclose(fit.r2, want.rsquared)
    assert_allclose(fit.fvalue, want.fvalue)
    assert_allclose(np.sort(fit.stderr[:, 0]), np.sort(want.bse), 1e-7)
    new = right.model_spec.get_model_matrix(data[:2])
    assert_allclose(fit.predict(new)[:, 0], want.predict(data[:2]))


def test_a_last_factor_of_one_level_has_no_column_to_look_up(rng):
    rows = np.arange(90)
    X = pd.DataFrame({"many": pd.Categorical(rows % 20), "one": pd.Categorical(0 * rows)})
    y = rng.standard_normal(90)
    want = fastreg.ols(X[["many"]], y).predict(X[["many"]])
    assert_allclose(fastreg.ols(X, y).predict(X), want)
