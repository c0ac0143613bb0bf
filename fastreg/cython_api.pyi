from ._support.config import get_include as get_include

API_VERSION: int
OK: int
RANK_DEFICIENT: int
NOT_FINITE: int
NEGATIVE_WEIGHT: int
NO_ROWS: int
BAD_ARGUMENT: int
SMALL_WORKSPACE: int
