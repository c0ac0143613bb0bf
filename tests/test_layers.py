"""The compiled layers import one way, and each place that is meant to be extended can be."""

import pickle
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg import _native, _sources
from fastreg._data.inputs import observe
from fastreg._results.covariance import COVARIANCES, CovName
from fastreg._results.covariance.root import Root

ROOT = Path(__file__).parent.parent
NATIVE = ROOT / "src/fastreg/_native"
# From the bottom up. Those on one line may not import each other.
LAYERS = [
    ["base"],
    ["layout"],
    ["kernels"],
    ["rows"],
    ["solve"],
    ["apply", "bases", "many", "knots", "descent", "compat", "effects", "ridge"],
]
HEIGHTS = {folder: height for height, folders in enumerate(LAYERS) for folder in folders}


def compiled_imports():
    """For each module, as (folder, name), those that it imports or cimports."""
    graph = {}
    for path in NATIVE.glob("*/*.p[xy][xdi]"):
        folder, text = path.parent.name, path.read_text("utf-8")
        needs = graph.setdefault((folder, path.stem), set())
        for dots, name in re.findall(r"^ *from (\.+|fastreg\._native\.)(\S+) c?import", text, re.M):
            parts = [folder] * (dots == ".") + name.split(".") + ["__init__"]
            needs.add(tuple(parts[:2]))
        needs.discard((folder, path.stem))
    return graph


def test_compiled_imports_run_down():
    graph = compiled_imports()
    assert {folder for folder, _ in graph} == set(HEIGHTS)
    assert ("rows", "basis") in graph["solve", "solver"]
    upward = [
        (module, needed)
        for module, needs in graph.items()
        for needed in needs
        if needed[0] != module[0] and HEIGHTS[needed[0]] >= HEIGHTS[module[0]]
    ]
    assert upward == []
    TopologicalSorter(graph).prepare()  # raises for a cycle


def test_the_map_names_every_folder():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    folders = {path.parent.name for path in (ROOT / "fastreg").rglob("*.py")} | set(HEIGHTS)
    assert [folder for folder in folders if f"{folder}/`" not in page] == []


def test_a_new_covariance(monkeypatch, rng):
    assert set(get_args(CovName)) == {"classical", "known", *COVARIANCES}
    unit = SimpleNamespace(name="unit", root=lambda fitted: Root(fitted.tangent.inverse.T[None]))
    monkeypatch.setitem(COVARIANCES, "unit", unit)
    x, y = rng.standard_normal((2, 30))
    for model in (fastreg.ols, lambda *data, **options: fastreg.polynomial(*data, 3, **options)):
        fit, classical = model(x, y, cov="unit"), model(x, y)
        assert_allclose(fit.stderr, classical.stderr / classical.sigma)
        assert "stderr (unit)" in str(fit.summary())


class Halves:
    """A source that keeps its rows in two parts."""

    def __init__(self, X, y, weights, missing):
        self.parts = [observe(*part, None, missing) for part in zip(X.parts, y.parts, strict=True)]
        self.schema, self.epsilons = self.parts[0].schema, self.parts[0].epsilons

    def domain(self):
        first, second = (part.domain() for part in self.parts)
        low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
        return _native.interval(low, high)

    def solve(self, basis, method="auto"):
        first, second = (_native.summarise(part, basis) for part in self.parts)
        return (first + second).solve(basis, method)


@pytest.mark.parametrize(
    "model",
    [
        fastreg.ols,
        lambda x, y: fastreg.polynomial(x, y, 4),
        lambda x, y: fastreg.piecewise(x, y, knots=[0.2]),
    ],
)
def test_a_new_source(monkeypatch, rng, model):
    monkeypatch.setitem(_sources.BACKENDS, "halves", lambda values: hasattr(values, "parts"))
    monkeypatch.setitem(sys.modules, "fastreg._sources.halves", SimpleNamespace(Reader=Halves))
    data = rng.standard_normal((2, 80))
    fit = model(*(SimpleNamespace(parts=np.split(values, 2)) for values in data))
    assert_allclose(fit.coef, model(*data).coef, rtol=1e-12)


@pytest.mark.parametrize("name", fastreg.__all__)
def test_pickles_name_no_private_module(name):
    public = getattr(fastreg, name)
    assert not callable(public) or b"fastreg._" not in pickle.dumps(public)
