"""Every built-in metric, by family: terms, finishers and names. Importing this registers them."""

from fastmetrics.definitions import (  # noqa: F401
    agreement,
    calibration,
    counts,
    deviance,
    label_ranking,
    logits,
    margins,
    probability,
    ranking,
    regression,
    retrieval,
)
