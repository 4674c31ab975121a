"""The library's messages in the words of the command line."""

from __future__ import annotations

import re

from fastmetrics.results.tables import cell_text

_WORDS = {
    "pos_label=": "--pos-label ",
    "pos_label": "--pos-label",
    "labels=": "--labels",
    "labels lacks": "--labels lacks",
    "sample_weight": "--weight",
    "y_true": "--truth",
    "y_pred": "--pred",
    "by=": "--by",
    "give a threshold": "give --threshold",
    "threshold is for": "--threshold is for",
    "threshold must": "--threshold must",
    "costs are for": "--costs is for",
    "drop_missing=True": "--drop-missing",
    "text_labels=True": "--text-labels",
    "decimal=": "--decimal",
    "encoding=": "--encoding",
    "encoding must": "--encoding must",
    "memory_limit": "--memory-limit",
    "temp_dir": "--temp-dir",
    "paths must": "FILE must",
    "confidence_level=": "--confidence-level ",
    "confidence_level": "--confidence-level",
    "n_resamples=": "--resamples ",
    "n_resamples": "--resamples",
    "stratify=True": "--stratify",
    " (see n_undefined)": "",
    "list_metrics()": "`fastmetrics metrics`",
    "fm.report": "the report",
    "family='binomial'": "--family binomial",
    "l1_ratio": "--l1-ratio",
    "test_size=": "--test-size ",
    "test_size": "--test-size",
    "n_splits": "--splits",
    "max_iter=": "--max-iter ",
    "max_iter": "--max-iter",
}


def _whole(words: str) -> str:
    """Matches these words, but not inside a longer name or a path."""
    start = r"(?<![\w/\\.-])" if words[0] != " " else ""
    return start + re.escape(words) + (r"(?![\w/\\-]|\.\w)" if words[-1].isalnum() else "")


def in_own_words(message: str) -> str:
    """One line that a terminal will not act on. What stands in quotes is the user's, and stays."""
    quoted = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    pattern = "|".join([*map(_whole, _WORDS), quoted])
    return cell_text(re.sub(pattern, lambda match: _WORDS.get(match[0], match[0]), message))
