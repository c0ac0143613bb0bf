from ._config import get_include as get_include
