"""scikit-learn's tests that fail on purpose, and why. `docs/from-scikit-learn.md` has the same."""

_WORDING = "compares the text of a warning; our messages are our own"
_ONCE = "expects several warnings; a call gives one"
_COLUMN_ORDER = "unsorted labels= leaves the column order unclear, so it is refused, not guessed"

DIFFERENCES = {
    "test_prf_warnings": _WORDING,
    "test_recall_warnings[warn]": _WORDING,
    "test_precision_warnings[warn]": _WORDING,
    "test_fscore_warnings[warn]": _WORDING,
    "test_classification_report_zero_division_warning[warn]": _ONCE,
    "test_confusion_matrix_dtype": "expects huge integer weights to wrap around to -2",
    "test_log_loss_warnings": _COLUMN_ORDER,
    "test_brier_score_loss_warnings": _COLUMN_ORDER,
    "test_d2_brier_score_with_labels": _COLUMN_ORDER,
    "test_d2_log_loss_score_label_order": _COLUMN_ORDER,
}
