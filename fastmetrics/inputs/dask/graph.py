"""Building one flat Dask graph. Chaining `dask.delayed` would take time quadratic in its tasks."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from fastmetrics.config import config_context, settings


@dataclass(frozen=True)
class Node:
    """The result of a task."""

    key: Any


def _is_awaited(argument: Any) -> bool:
    return isinstance(argument[0] if isinstance(argument, list) else argument, Node)


@dataclass(frozen=True)
class _Call:
    """Holds the constant arguments, which Dask would otherwise search for keys and tasks."""

    function: Callable[..., Any]
    constants: dict[int, Any]
    backend: str

    def __call__(self, *results: Any) -> Any:
        arguments = list(results)
        for place, value in self.constants.items():
            arguments.insert(place, value)
        with config_context(backend=self.backend, threads=1):  # Dask has a task on every core
            return self.function(*arguments)


class Graph:
    """Our tasks, beside those of the collections that they start from."""

    def __init__(self) -> None:
        self._token, self.tasks = os.urandom(16).hex(), dict[Any, Any]()

    def include(self, tasks: Mapping[Any, Any], keys: Iterable[Any]) -> list[Node]:
        """Take in a collection's tasks, and give the results that have these keys."""
        self.tasks.update(tasks)
        return list(map(Node, keys))

    def _added(self, name: str, *task: Any) -> Node:
        key = (f"fastmetrics-{name}-{self._token}", len(self.tasks))
        self.tasks[key] = task
        return Node(key)

    def add(self, function: Callable[..., Any], *arguments: Any) -> Node:
        """A call whose arguments may be nodes, or lists of them, which stand for their results."""
        constants = {k: x for k, x in enumerate(arguments) if not _is_awaited(x)}
        keys = [
            [node.key for node in x] if isinstance(x, list) else x.key
            for x in arguments
            if _is_awaited(x)
        ]
        call = _Call(function, constants, settings().backend)
        return self._added(function.__name__.strip("_"), call, *keys)

    def parts(self, node: Node, count: int) -> list[Node]:
        """The items of a result, each of which can then move on its own."""
        return [self._added("part", itemgetter(k), node.key) for k in range(count)]

    def compute(self, nodes: list[Node]) -> Any:
        from dask.delayed import Delayed

        return Delayed(self.add(list, nodes).key, dict(self.tasks)).compute()
