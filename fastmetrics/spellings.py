"""Other libraries' names for our arguments, so that an error can give ours."""

from __future__ import annotations

from functools import wraps
from typing import Any

from fastmetrics.docstrings import Call, documented, parameters_of

# From a familiar keyword to ours. Where there are several, a call has at most one of them.
_KEYWORDS = {
    "random_state": ("rng",),
    "seed": ("rng",),
    "scoring": ("metrics", "metric", "objective"),
    "metric": ("metrics", "objective"),
    "metrics": ("metric", "objective"),
    "weight": ("sample_weight",),
    "weights": ("sample_weight",),
    "sample_weights": ("sample_weight",),
    "groupby": ("by",),
    "group_by": ("by",),
    "sensitive_features": ("by",),
    "clusters": ("cluster",),
    "qid": ("query",),
    "indexes": ("query",),
    "freq": ("every",),
    "df": ("data",),
    "dropna": ("drop_missing",),
    "n_boot": ("n_resamples",),
    "n_bootstraps": ("n_resamples",),
    "iterations": ("n_resamples",),
    "confidence": ("confidence_level",),
    "conf_level": ("confidence_level",),
    "fit_params": ("params",),
    "max_train_size": ("window",),
    "n_repeats": ("repeats",),
    "verbose": ("progress",),
}


def public(call: Call) -> Call:
    """`documented`, and a familiar keyword that we spell otherwise gets an error that says how."""
    is_class = isinstance(call, type)
    function: Any = call.__init__ if is_class else documented(call)

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except TypeError:
            known = parameters_of(function)
            for given in keywords.keys() - known:
                for ours in _KEYWORDS.get(given, ()):
                    if ours in known:
                        raise TypeError(f"{call.__name__} spells {given}= as {ours}=") from None
            raise

    if not is_class:
        return checked  # type: ignore[return-value]
    call.__init__ = checked  # type: ignore[method-assign]
    return documented(call)


def pickled_by_public_name(call: Call) -> Call:
    """For what ends up in users' pickled models, which must load however our modules are moved."""
    call.__module__ = "fastmetrics"
    return call
