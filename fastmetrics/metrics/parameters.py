"""The types and descriptions of the parameters that these functions share, family by family."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from fastmetrics.docstrings import Call, documented_with
from fastmetrics.inputs.dask.partitions import pairing_shuffled_rows
from fastmetrics.typing import ArrayLike

# A column or a matrix, in any container.
Entries: TypeAlias = ArrayLike | Sequence[Any]
Multioutput: TypeAlias = Literal["uniform_average", "raw_values", "variance_weighted"] | Entries
ZeroDivision: TypeAlias = Literal["warn"] | float

_CLASSES = "The true class of each row."
_COLUMNS = "one column per class, in sorted class order"
_ALL_CLASSES = "Every class, in sorted order. It is needed only if `y_true` lacks some."


def _family(descriptions: Mapping[str, str]) -> Callable[[Call], Call]:
    """Marks a public function: it is documented, and takes the columns of a shuffled Dask frame."""
    document = documented_with(descriptions)
    return lambda function: pairing_shuffled_rows(document(function))


of_regression = _family(
    {
        "y_true": "The true values: one per row or, with `multioutput`, a column per output.",
        "y_pred": "The predicted values, shaped like `y_true`.",
        "multioutput": 'How several outputs combine: "uniform_average" for their mean, '
        '"raw_values" for an array with a value each, or one weight per output.',
        "alpha": "The quantile that the predictions aim at, from 0 to 1.",
        "power": "The variance grows as the mean to this power: 0 is normal, 1 Poisson, 2 gamma "
        "and 3 inverse Gaussian. It may not lie between 0 and 1.",
        "force_finite": "On a constant target, score 1 for no loss and 0 otherwise, in place of "
        "NaN and -inf.",
    }
)

of_labels = _family(
    {
        "y_true": "The true class of each row or, where multilabel input is taken, a dense or "
        "sparse matrix of 0 and 1.",
        "y_pred": "The predicted classes, in the same form as `y_true`.",
        "labels": "The classes to use, in the order wanted; column numbers for multilabel input. "
        "The default is every class in either input, sorted.",
        "pos_label": 'The class that is scored when `average` is "binary".',
        "average": '"binary" scores `pos_label` alone. "macro" is the mean over classes, '
        '"weighted" the mean by their true weight, "micro" pools their counts, "samples" is the '
        "mean over multilabel rows, and None gives an array with a value per class.",
        "zero_division": 'What stands in for 0/0: 0, 1, or NaN to leave it out of a mean. "warn" '
        "is 0, with a warning.",
        "beta": "How many times as much recall counts as precision.",
        "normalize": "Give a share of all rows. If False, give their number or weight.",
    }
)

of_scores = _family(
    {
        "y_true": _CLASSES,
        "y_proba": f"The probability of the positive class, or {_COLUMNS}.",
        "y_prob": "The probability of the positive class.",
        "y_pred": "The former name of `y_proba`. It still works, with a warning.",
        "labels": _ALL_CLASSES,
        "average": 'How the columns of a matrix combine: "macro" for their mean, "weighted" for '
        'the mean by their positives, "micro" to pool all entries, "samples" for the mean over '
        "rows, or None for an array with a value each.",
        "n_bins": "The number of bins. Each includes its upper edge.",
    }
)

of_rankings = _family(
    {
        "y_true": "A matrix with a row per sample or query: 0 and 1 for each label or, for DCG and "
        "NDCG, the relevance of each item.",
        "y_score": "A score for each entry of `y_true`. Each row ranks its highest first.",
        "k": "Count only this many ranks. The default is all.",
        "ignore_ties": "It changes nothing: tied scores always share their ranks.",
    }
)
