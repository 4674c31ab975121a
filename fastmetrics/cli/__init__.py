"""The command line. However a command ends, it ends here, with its exit status."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from fastmetrics.cli.commands import run_command
from fastmetrics.cli.options import as_flag
from fastmetrics.errors import InputError, Note
from fastmetrics.results.printing import cell_text

# Python ends a crash with 1, which here must only ever mean that a requirement failed.
_FAILED, _BAD_INPUT, _CRASHED, _INTERRUPTED, _TERMINATED = 1, 2, 3, 130, 143


def _say(kind: str, message: object) -> None:
    """One line that a terminal will not act on, with flags in place of Python's arguments."""
    text = message.spelled(as_flag) if isinstance(message, InputError | Note) else str(message)
    if sys.stderr is not None:
        with suppress(OSError):
            print(f"{kind}: {cell_text(text)}", file=sys.stderr)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status. Notes wait, so that an error stands alone."""
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        try:
            failures = run_command(arguments) or ()
        except SystemExit as end:
            return int(end.code or 0)
        except KeyboardInterrupt:
            return _INTERRUPTED
        except MemoryError:
            _say("error", "there is not enough memory for these rows")
            return _BAD_INPUT
        except OSError as error:
            is_bare = error.strerror and error.filename
            _say("error", f"{error.filename}: {error.strerror}" if is_bare else error)
            return _BAD_INPUT
        except (ValueError, ImportError) as error:
            _say("error", error)
            return _BAD_INPUT
        except Exception:
            sys.excepthook(*sys.exc_info())
            return _CRASHED
    texts = (text for note in notes for text in getattr(note.message, "args", ())[:1])
    for message in dict.fromkeys(texts):
        _say("note", message)
    for failure in failures:
        _say("failed", failure)
    return _FAILED if failures else 0


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Start-up makes many objects and no garbage. Collecting, then and at exit, only costs time.
    gc.set_threshold(500_000)
    with suppress(ValueError):  # only the main thread may handle signals
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))  # removes temporary files
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:] if arguments is None else arguments)
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:  # already dealt with; Python would try again at exit, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(status)
