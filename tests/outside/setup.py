"""A package that embeds fastreg, built as a user would build theirs."""

from Cython.Build import cythonize
from setuptools import setup

import fastreg

setup(name="outside", ext_modules=cythonize("outside.pyx", include_path=[fastreg.get_include()]))
