"""Values published by pROC, yardstick and ROCR."""

import numpy as np
import pytest

import fastmetrics as fm

pytestmark = pytest.mark.usefixtures("backend")


def check(found, case):
    np.testing.assert_allclose(
        found, case["expected"], rtol=0, atol=case["atol"], err_msg=case["id"]
    )


def test_aucs_and_curves_of_proc(reference):
    data = reference.data("asah.csv")
    for case in reference.starting("asah/auc/"):
        check(fm.roc_auc_score(data.y, data[case["params"]["score"]]), case)
    for case in reference.starting("asah/roc_curve/"):
        fpr, tpr, _ = fm.roc_curve(data.y, data[case["params"]["score"]], drop_intermediate=False)
        np.testing.assert_allclose(tpr[::-1], case["expected"]["sensitivities"], atol=1e-12)
        np.testing.assert_allclose(1 - fpr[::-1], case["expected"]["specificities"], atol=1e-12)
    close = reference.data("proc_near_ties.csv")
    check(fm.roc_auc_score(close.y, close.score), reference.cases["proc_near_ties/auc"])


def test_partial_aucs_of_proc(reference):
    data = reference.data("asah.csv")
    for case in reference.starting("asah/partial_auc/"):
        params, y, score = case["params"], data.y, data[case["params"]["score"]]
        if params["focus"] == "sensitivity":  # the same area, with the classes' roles swapped
            y, score = 1 - y, -score
        low, high = (1 - x for x in reversed(params["range"]))
        metric = fm.metric("partial_auc", min_fpr=low, max_fpr=high, standardized=params["mcclish"])
        found = fm.evaluate(y, score, [metric])[metric]
        if case["expected"] is None:  # pROC gives no value below chance
            assert found < 0.5
        else:
            check(found, case)


def by_yardstick_name(data, metric, variant, weighted):
    w = data.weight if weighted else None
    if "solubility" in data:
        data = data[data.solubility != 0] if metric == "mape" else data
        return fm.evaluate(data.solubility, data.prediction, [metric], sample_weight=data.weight)[
            metric
        ]
    if "truth" in data:
        truth, predicted, scores = data.truth, data.predicted, data.Class1
        options = {"sample_weight": w, "pos_label": "Class1"}
    else:
        order = ["VF", "F", "M", "L"]
        truth, predicted = (x.map(order.index) for x in (data.obs, data.pred))
        scores, options = data[order], {"sample_weight": w}
    average = next((x for x in ("weighted", "macro", "micro") if x in variant), None)
    if metric in ("roc_auc", "average_precision", "log_loss"):
        if metric == "roc_auc" and variant != "binary":
            metric = "roc_auc_ovo" if variant == "hand_till" else "roc_auc_ovr"
        record = fm.metric(metric, **({"average": average} if average else {}))
        total = (len(data) if w is None else w.sum()) if variant.endswith("sum") else 1
        return total * fm.evaluate(truth, scores, [record], **options)[record]
    name, parameters = ("fbeta", {"beta": 0.5}) if metric == "fbeta_0.5" else (metric, {})
    if variant.startswith(("linear", "quadratic")):
        parameters["weights"] = variant.partition("_")[0]
    record = fm.metric(f"{name}_{average}" if average else name, **parameters)
    return fm.evaluate(truth, predicted, [record], **options)[record]


def test_every_metric_value_of_yardstick(reference):
    cases = [case for case in reference.cases.values() if "metric" in case["params"]]
    assert len(cases) == 68
    for case in cases:
        params = case["params"]
        found = by_yardstick_name(
            reference.data(case["data"]),
            params["metric"],
            params["variant"],
            params["sample_weight"],
        )
        check(found, case)


def test_yardsticks_other_examples(reference):
    two, four = reference.data("two_class_example.csv"), reference.data("hpc_cv.csv")
    y, columns = two.truth == "Class1", ["F", "L", "M", "VF"]
    precision, recall, _ = fm.precision_recall_curve(y, two.Class1)
    late = four[four.Resample > "Fold05"]
    counts = reference.cases["inline/mcc_large_counts"]["params"]["confusion"]
    found = {
        "two_class_example/roc_auc/proc_value": fm.roc_auc_score(y, two.Class1),
        "two_class_example/pr_auc_trapezoid": fm.auc(recall, precision),
        "two_class_example/brier": fm.brier_score_loss(y, two.Class1),
        "hpc_cv/brier_halved": fm.brier_score_loss(four.obs, four[columns], scale_by_half=True),
        "hpc_cv/roc_auc/hand_till/folds6-10": fm.roc_auc_score(
            late.obs, late[columns], multi_class="ovo"
        ),
        "inline/mcc_large_counts": fm.matthews_corrcoef(
            [0, 0, 1, 1], [0, 1, 0, 1], sample_weight=np.ravel(counts)
        ),
    }
    for name, value in found.items():
        check(value, reference.cases[name])


def test_altman_and_blands_liver_scans(reference):
    data = reference.data("pathology.csv")
    for case in reference.starting("pathology/"):
        name = case["id"].split("/")[1].removesuffix("_j")
        # Equal weight for each class is a prevalence of one half.
        w = 1 / data.groupby("pathology").pathology.transform("size") if case["params"] else None
        check(
            fm.evaluate(data.pathology, data.scan, [name], pos_label="abnorm", sample_weight=w)[
                name
            ],
            case,
        )


def test_davis_and_goadrichs_skewed_example():
    """Nine sure positives, then all else at once: straight lines would claim an area over 0.5."""
    y, scores = np.repeat([1, 1, 0], [9, 424, 56_164]), np.repeat([1, 0], [9, 56_588])
    precision, recall, _ = fm.precision_recall_curve(y, scores)
    assert fm.auc(recall, precision) == pytest.approx(0.514, abs=1e-3)
    assert fm.evaluate(y, scores, ["pr_auc"])["pr_auc"] == pytest.approx(0.030, abs=1e-3)
