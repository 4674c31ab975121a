from typing import Any


def holds_dask(*a: Any) -> bool:
    return False


def evaluate_on_dask(*a: Any) -> Any: ...
