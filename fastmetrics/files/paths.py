"""From paths, patterns and folders to the files of a data set, and their partitions."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastmetrics.errors import InputError, invalid_parameter

_URL = re.compile(r"([a-z][a-z0-9+.-]+):/", re.IGNORECASE)
# What Spark, Hadoop and Dask leave beside their shards. A shell's dir/* names these one by one.
_BOOKKEEPING = re.compile(
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_\w+)|.*\.crc"
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These keep deleted and overwritten rows in their folders, and a log of which rows count.
_TABLE_LOGS = {
    "_delta_log": "a Delta",
    "metadata/*.metadata.json*": "an Iceberg",
    ".hoodie": "a Hudi",
    "snapshot/snapshot-*": "a Paimon",
}


def refuse_tables(files: Iterable[str]) -> None:
    """Refuse files that were gathered from a table whose log we do not read."""
    folders: dict[Path, None] = {}
    for parent in dict.fromkeys(map(os.path.dirname, files)):
        folder = Path(os.path.abspath(parent))
        unpartitioned = [x for x in (folder, *folder.parents) if "=" not in x.name]
        folders |= dict.fromkeys(unpartitioned[:2])  # some keep their rows a level down, in data/
    for folder in folders:
        for log, kind in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise InputError(
                    f"{folder} is {kind} table, whose files may hold deleted rows; load it with "
                    "that format's own library, or export it to plain Parquet"
                )


def _in_folder(folder: str) -> list[str]:
    """Names that start with . or _ are passed over, as by Spark and pandas."""
    files = []
    with os.scandir(folder) as entries:
        for entry in (x for x in entries if not x.name.startswith((".", "_"))):
            if entry.is_dir():
                files += _in_folder(entry.path)
            elif entry.is_file() or entry.is_symlink():  # a broken link is a shard gone missing
                files.append(entry.path)
    return sorted(files)


def _in_pattern(pattern: str) -> list[str]:
    """As in a folder, names that start with _ are passed over, unless the pattern spells the _."""
    spelled = [part for part in Path(pattern).parts if part.startswith("_")]

    def is_wanted(part: str) -> bool:
        return not part.startswith("_") or any(fnmatch(part, x) for x in spelled)

    matches = sorted(glob.glob(pattern, recursive=True))
    files: list[str] = []
    for match in matches:
        if not all(map(is_wanted, Path(match).parts)):
            continue
        if not os.path.isdir(match):
            files.append(match)
        elif "**" not in pattern:  # which has been into the folders already
            files += _in_folder(match)
    return files


def _files_of(path: str) -> list[str]:
    """A name that exists is never taken for a pattern."""
    path = os.path.expanduser(path)
    if os.path.isdir(path):
        found, absence = _in_folder(path), f"the folder {path} holds no files"
    elif path == "-" or os.path.exists(path):
        return [path]
    elif url := _URL.match(path):
        raise InputError(
            f"{url[1]}://... is a URL, but only local files are read; copy the files to this "
            "machine, or pipe one to standard input and give - as its name"
        )
    elif any(sign in path for sign in "*?["):
        found, absence = _in_pattern(path), f"no file matches {path}"
    else:
        found, absence = [], f"there is no file {path}"
    if not found:
        raise FileNotFoundError(absence)
    refuse_tables(found)
    return found


def expanded(paths: Any, argument: str = "paths") -> list[str]:
    """Every file named, in order. A file named twice is refused: its rows would count double."""
    is_single = isinstance(paths, str | bytes) or not isinstance(paths, Iterable)
    names = []
    for given in [paths] if is_single else paths:
        if not isinstance(given, str | os.PathLike) or not os.fspath(given):
            raise invalid_parameter(argument, given, "a path, a pattern or a list of them")
        names.append(os.fspath(given))
    found: dict[Any, str] = {}
    for name in [x for x in names if not _BOOKKEEPING.fullmatch(Path(x).name)] or names:
        for path in _files_of(name):
            status = None if path == "-" else os.stat(path)
            identity = status and (status.st_dev, status.st_ino or os.path.realpath(path))
            if identity in found:
                also = "" if found[identity] == path else f", once as {found[identity]}"
                raise InputError(f"{path} is listed twice{also}; its rows would count double")
            found[identity] = path
    if not found:
        raise InputError("there are no files to read")
    return list(found.values())


def _unquoted(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeError:  # so the % was only a percent sign
        return text


def partitions_of(path: str) -> dict[str, str]:
    """The columns that a file's folders give it, as day=2026-03-01/ does. They stay text."""
    # Of two folders of one name, the nearer counts. `pyarrow.dataset` would import pandas.
    folders = Path(path).parent.parts if "=" in path else ()
    pairs = (x.split("=", 1) for x in folders if "=" in x[1:])
    return {_unquoted(name): "" if x == _NULL_PARTITION else _unquoted(x) for name, x in pairs}
