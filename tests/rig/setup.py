"""Builds the rig against the .pxd files in the folder that FASTREG_SOURCE names."""

import os

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

rig = Extension("rig", ["rig.pyx"], include_dirs=[numpy.get_include()])
setup(name="rig", ext_modules=cythonize(rig, include_path=[os.environ["FASTREG_SOURCE"]]))
