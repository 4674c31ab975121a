"""Other libraries' names for our metrics, so that an error can give ours."""

from __future__ import annotations

import re
from collections.abc import Collection

# Each of our names, and what it is called elsewhere, less "neg_", "_score" and any average.
_FAMILIAR = {
    "jaccard": "iou miou mean_iou intersection_over_union jaccard_index",
    "f1": "dice dice_coefficient f_measure f fscore",
    "roc_auc": "auc auroc roc aucroc auc_roc c_statistic",
    "average_precision": "ap auprc aucpr auc_pr prauc",
    "log_loss": "logloss binary_logloss multi_logloss mlogloss binary_crossentropy nll bce",
    "brier": "brier_score_loss",
    "mse": "mean_squared_error l2",
    "rmse": "root_mean_squared_error",
    "mae": "mean_absolute_error l1",
    "mape": "mean_absolute_percentage_error",
    "medae": "median_absolute_error",
    "msle": "mean_squared_log_error",
    "rmsle": "root_mean_squared_log_error",
    "wape": "wmape",
    "r2": "r_squared rsq r^2",
    "pinball": "mean_pinball_loss pinball_loss quantile quantile_loss",
    "tweedie": "mean_tweedie_deviance tweedie_deviance",
    "poisson_deviance": "mean_poisson_deviance poisson",
    "gamma_deviance": "mean_gamma_deviance gamma",
    "accuracy": "acc",
    "zero_one_loss": "error error_rate",
    "mcc": "matthews_corrcoef matthews phi",
    "kappa": "cohen_kappa cohens_kappa",
    "kappa(weights='quadratic')": "qwk",
    "fbeta(beta=2)": "f2",
    "recall": "true_positive_rate",
    "specificity": "true_negative_rate",
    "fpr": "false_positive_rate",
    "fnr": "false_negative_rate miss_rate",
    "flagged": "selection_rate",
    "lr_positive": "positive_likelihood_ratio",
    "lr_negative": "negative_likelihood_ratio",
    "ece": "calibration_error expected_calibration_error",
    "ks": "kolmogorov_smirnov",
    "mrr": "reciprocal_rank recip_rank",
    "roc_auc_ovr(average='weighted')": "roc_auc_ovr_weighted",
    "roc_auc_ovo(average='weighted')": "roc_auc_ovo_weighted",
}


def our_spelling(name: str, known: Collection[str]) -> str | None:
    """For a name that is familiar, or that is ours but for its case or one slip of the finger."""
    ours = {theirs: x for x, names in _FAMILIAR.items() for theirs in names.split()}
    plain = re.sub(r"[\s-]+", "_", name.strip().lower()).removeprefix("neg_").removesuffix("_score")
    stem, average = re.sub(r"^(macro|micro|weighted)_(.*)", r"\2_\1", plain), ""
    if stem not in ours and (match := re.fullmatch(r"(.*)(_macro|_micro|_weighted)", stem)):
        stem, average = match.groups()
    if (found := ours.get(stem, stem) + average).partition("(")[0] in known:
        return found
    from difflib import get_close_matches

    slips = get_close_matches(plain, known, 2, 0.85)
    return slips[0] if len(slips) == 1 else None
