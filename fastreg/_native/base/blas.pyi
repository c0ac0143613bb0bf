from collections.abc import Callable
from typing import Any

def locked(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any: ...
