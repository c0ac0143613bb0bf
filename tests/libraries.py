"""polars, which has no build for free-threaded Python and does not load under Wine."""

import os

import pytest


class Absent:
    """Takes the place of polars, and of whatever a module makes from it while tests are collected.
    A test that uses one is skipped."""

    def __call__(self, *arguments, **options):
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip("needs polars")
        return self

    def __getattr__(self, name):
        absent = self()
        if name.startswith("_") or name == "pytestmark":
            raise AttributeError(name)
        return absent


try:
    import polars as pl
except ModuleNotFoundError:
    pl = Absent()

HAS_POLARS = not isinstance(pl, Absent)
ARROW_BACKENDS = ["polars", "pyarrow"] if HAS_POLARS else ["pyarrow"]
BACKENDS = ["pandas", *ARROW_BACKENDS]
needs_polars = pytest.mark.skipif(not HAS_POLARS, reason="needs polars")
