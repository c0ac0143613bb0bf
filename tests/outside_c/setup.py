"""A C and a C++ extension that embed fastreg, built as a user would build theirs."""

from setuptools import Extension, setup

import fastreg

SOURCES = {"in_c": ["in_c.c", "fit.c"], "in_cpp": ["in_cpp.cpp"]}

setup(
    name="outside_c",
    ext_modules=[
        Extension(name, sources, include_dirs=[fastreg.get_include()])
        for name, sources in SOURCES.items()
    ],
)
