from ._support.config import get_include as get_include
