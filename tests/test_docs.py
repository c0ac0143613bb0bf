"""Every example in the manual and the docstrings runs, and every public name is documented."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import fastreg
import fastreg.sklearn

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC = [
    getattr(module, name)
    for module in (fastreg, fastreg.sklearn)
    for name in module.__all__
    if name != "__version__"
]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page):
    script = "\n".join(examples(page, "python"))
    if "import numba" in script:
        pytest.importorskip("numba")  # which lags behind new Pythons
    exec(script, {})
    plt.close("all")


def test_cython_example(tmp_path):
    (source,) = examples(ROOT / "docs/embedding.md", "cython")
    (tmp_path / "example.pyx").write_text(source)
    script = (
        "import fastreg, setuptools; from Cython.Build import cythonize; "
        "modules = cythonize('example.pyx', include_path=[fastreg.get_include()]); "
        "setuptools.setup(ext_modules=modules, script_args=['build_ext', '-i'])"
    )
    for command in (script, "import example"):
        subprocess.run([sys.executable, "-c", command], cwd=tmp_path, check=True)


def test_c_example(tmp_path):
    (source,) = examples(ROOT / "docs/embedding.md", "c")
    (tmp_path / "example.c").write_text(source)
    script = (
        "import fastreg; from setuptools import Extension, setup; "
        "module = Extension('example', ['example.c'], include_dirs=[fastreg.get_include()]); "
        "setup(ext_modules=[module], script_args=['build_ext', '-i'])"
    )
    for command in (script, "import example; assert example.slope() == 2"):
        subprocess.run([sys.executable, "-c", command], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__name__)
def test_docstrings(thing):
    assert thing.__doc__
    for name, member in inspect.getmembers(thing) if inspect.isclass(thing) else ():
        assert name.startswith("_") or hasattr(Warning, name) or inspect.getdoc(member), name
    example = doctest.DocTestParser().get_doctest(
        thing.__doc__, dict(vars(fastreg)), thing.__name__, None, 0
    )
    assert not doctest.DocTestRunner().run(example).failed
