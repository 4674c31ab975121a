"""Every metric from its definition, slowly, in exact fractions where it can be.

This imports nothing from the package: the two back ends share their formulas, so only an
independent implementation can catch a wrong one. Each function takes lists `y`, `p` and `w`.
"""

import math
import sys
from fractions import Fraction
from itertools import combinations, pairwise, permutations

EPS = sys.float_info.epsilon


def exact(values):
    return [exact(x) if isinstance(x, list) else Fraction(x) for x in values]


def mean(values, w):
    return sum(x * weight for x, weight in zip(values, w, strict=True)) / sum(w)


def mean_of(term):
    return lambda y, p, w: mean(list(map(term, y, p)), w)


def column(matrix, k):
    return [row[k] for row in matrix]


def per_output(metric):
    def averaged(y, p, w):
        width = len(y[0])
        return sum(metric(column(y, k), column(p, k), w) for k in range(width)) / width

    return averaged


# Regression

mse = mean_of(lambda y, p: (y - p) ** 2)
msle = mean_of(lambda y, p: (math.log1p(y) - math.log1p(p)) ** 2)


def pinball(alpha):
    return mean_of(
        lambda y, p: Fraction(alpha) * (y - p) if y > p else (1 - Fraction(alpha)) * (p - y)
    )


def tweedie(power):
    def deviance(y, p):
        y, p = float(y), float(p)
        if power == 1:
            return 2 * ((y * math.log(y / p) if y else 0) - y + p)
        if power == 2:
            return 2 * (math.log(p / y) + y / p - 1)
        a, b = 1 - power, 2 - power
        return 2 * (max(y, 0) ** b / (a * b) - y * p**a / a + p**b / b)

    return mean_of(deviance)


def quantile(values, w, q):
    """The middle of the values that have at most q of the weight below, and 1 - q above."""
    rows = [(x, weight) for x, weight in zip(values, w, strict=True) if weight]
    middle = [
        m
        for m, _ in rows
        if sum(v for x, v in rows if x < m) <= q * sum(w)
        and sum(v for x, v in rows if x > m) <= (1 - q) * sum(w)
    ]
    return (min(middle) + max(middle)) / 2


def error_quantile(q):
    return lambda y, p, w: quantile([abs(e) for e in errors(y, p)], w, q)


def variance(values, w):
    return mse(values, [mean(values, w)] * len(values), w)


def against_mean(loss):
    return lambda y, p, w: 1 - loss(y, p, w) / loss(y, [mean(y, w)] * len(y), w)


def against_best_constant(loss):
    return lambda y, p, w: 1 - loss(y, p, w) / min(loss(y, [c] * len(y), w) for c in set(y))


def errors(y, p):
    return [a - b for a, b in zip(y, p, strict=True)]


REGRESSION = {
    "mse": mse,
    "rmse": lambda y, p, w: math.sqrt(mse(y, p, w)),
    "mae": mean_of(lambda y, p: abs(y - p)),
    "mape": mean_of(lambda y, p: abs(y - p) / abs(y)),
    "wape": lambda y, p, w: mean(map(abs, errors(y, p)), w) / mean(map(abs, y), w),
    "smape": mean_of(lambda y, p: 2 * abs(y - p) / (abs(y) + abs(p)) if y or p else 0),
    "bias": mean_of(lambda y, p: p - y),
    "mean": mean_of(lambda y, p: p),
    "medae": error_quantile(Fraction(1, 2)),
    "error_quantile(q=0.9)": error_quantile(Fraction(9, 10)),
    "msle": msle,
    "rmsle": lambda y, p, w: math.sqrt(msle(y, p, w)),
    "max_error": lambda y, p, w: max(abs(e) for e, v in zip(errors(y, p), w, strict=True) if v),
    "r2": against_mean(mse),
    "explained_variance": lambda y, p, w: 1 - variance(errors(y, p), w) / variance(y, w),
    "pinball(alpha=0.9)": pinball(0.9),
    "tweedie(power=1.5)": tweedie(1.5),
    "tweedie(power=3)": tweedie(3),
    "tweedie(power=-1)": tweedie(-1),
    "poisson_deviance": tweedie(1),
    "gamma_deviance": tweedie(2),
    "d2_tweedie(power=1.5)": against_mean(tweedie(1.5)),
    "d2_pinball(alpha=0.8)": against_best_constant(pinball(0.8)),
    "d2_absolute_error": against_best_constant(pinball(0.5)),
}


# Counts


def cells(y, p, w, positive=1):
    """TP, FP, FN and TN."""
    return [
        sum(v for a, b, v in zip(y, p, w, strict=True) if (a == positive, b == positive) == cell)
        for cell in ((True, True), (False, True), (True, False), (False, False))
    ]


def ratio(part, whole):
    return Fraction(part) / whole if whole else Fraction(0)


RATES = {
    "precision": lambda tp, fp, fn, tn: ratio(tp, tp + fp),
    "recall": lambda tp, fp, fn, tn: ratio(tp, tp + fn),
    "specificity": lambda tp, fp, fn, tn: ratio(tn, tn + fp),
    "fpr": lambda tp, fp, fn, tn: ratio(fp, tn + fp),
    "fnr": lambda tp, fp, fn, tn: ratio(fn, tp + fn),
    "npv": lambda tp, fp, fn, tn: ratio(tn, tn + fn),
    "f1": lambda tp, fp, fn, tn: ratio(2 * tp, 2 * tp + fp + fn),
    "jaccard": lambda tp, fp, fn, tn: ratio(tp, tp + fp + fn),
    "youden": lambda tp, fp, fn, tn: ratio(tp, tp + fn) + ratio(tn, tn + fp) - 1,
    "fbeta{}(beta=2)": lambda tp, fp, fn, tn: ratio(5 * tp, 5 * tp + 4 * fn + fp),
}
COUNTS = {
    "tp": lambda tp, fp, fn, tn: tp,
    "fp": lambda tp, fp, fn, tn: fp,
    "fn": lambda tp, fp, fn, tn: fn,
    "tn": lambda tp, fp, fn, tn: tn,
    "flagged": lambda tp, fp, fn, tn: ratio(tp + fp, tp + fp + fn + tn),
    "prevalence": lambda tp, fp, fn, tn: ratio(tp + fn, tp + fp + fn + tn),
    "lr_positive": lambda tp, fp, fn, tn: ratio(tp, tp + fn) / ratio(fp, fp + tn),
    "lr_negative": lambda tp, fp, fn, tn: ratio(fn, tp + fn) / ratio(tn, fp + tn),
}


def binary(formula):
    return lambda y, p, w: formula(*cells(y, p, w))


def averaged(formula, average):
    def metric(y, p, w):
        if isinstance(y[0], list):
            each = [cells(column(y, k), column(p, k), w) for k in range(len(y[0]))]
        else:
            each = [cells(y, p, w, label) for label in {*y, *p}]
        if average == "micro":
            return formula(*map(sum, zip(*each, strict=True)))
        weights = [tp + fn if average == "weighted" else 1 for tp, _, fn, _ in each]
        return mean([formula(*counts) for counts in each], weights)

    return metric


def balanced_accuracy(y, p, w):
    each = [cells(y, p, w, label) for label in set(y)]
    recalls = [tp / (tp + fn) for tp, _, fn, _ in each if tp + fn]
    return sum(recalls) / len(recalls)


def mcc(y, p, w):
    """The correlation of the one-hot codes."""

    def covariance(a, b):
        total = 0
        for label in {*y, *p}:
            u, v = [x == label for x in a], [x == label for x in b]
            both = [i and j for i, j in zip(u, v, strict=True)]
            total += mean(both, w) - mean(u, w) * mean(v, w)
        return total

    return covariance(y, p) / math.sqrt(covariance(y, y) * covariance(p, p))


def kappa(power):
    def metric(y, p, w):
        rank = {label: k for k, label in enumerate(sorted({*y, *p}))}

        def distance(a, b):
            return abs(rank[a] - rank[b]) ** power if a != b else 0

        chance = mean([mean([distance(a, b) for b in p], w) for a in y], w)
        return 1 - mean_of(distance)(y, p, w) / chance

    return metric


def with_suffix(name, suffix):
    return name.format(suffix) if "{}" in name else name + suffix


accuracy = mean_of(lambda y, p: y == p)
AVERAGED = {
    with_suffix(name, "_" + average): averaged(formula, average)
    for name, formula in RATES.items()
    for average in ("macro", "micro", "weighted")
}
ANY_CLASSES = {
    "accuracy": accuracy,
    "zero_one_loss": lambda y, p, w: 1 - accuracy(y, p, w),
    "hamming_loss": lambda y, p, w: 1 - accuracy(y, p, w),
    "balanced_accuracy": balanced_accuracy,
    "mcc": mcc,
    "kappa": kappa(0),
    "kappa(weights='linear')": kappa(1),
    "kappa(weights='quadratic')": kappa(2),
} | AVERAGED
TWO_CLASSES = {with_suffix(name, ""): binary(formula) for name, formula in (RATES | COUNTS).items()}
MULTILABEL = AVERAGED | {
    "accuracy": accuracy,
    "zero_one_loss": ANY_CLASSES["zero_one_loss"],
    "hamming_loss": per_output(ANY_CLASSES["zero_one_loss"]),
}


# Scores


def points(y, p, w):
    """(TP, FP) from flagging nothing down to flagging everything."""
    cuts = sorted({s for s, v in zip(p, w, strict=True) if v}, reverse=True)
    return [(0, 0)] + [tuple(cells(y, [s >= cut for s in p], w)[:2]) for cut in cuts]


def steps(y, p, w):
    found = points(y, p, w)
    return pairwise(found), *found[-1]


def roc_auc(y, p, w):
    rows = list(zip(y, p, w, strict=True))
    pairs = [(a - b, u * v) for c, a, u in rows if c for d, b, v in rows if not d]
    return mean([(gap > 0) + Fraction(gap == 0, 2) for gap, _ in pairs], [v for _, v in pairs])


def average_precision(y, p, w):
    moves, positives, _ = steps(y, p, w)
    return sum((tp - before) * tp / (tp + fp) for (before, _), (tp, fp) in moves) / positives


def pr_auc(y, p, w, n=400):
    """Simpson's rule along each step, over which FP grows in proportion to TP."""
    moves, positives, _ = steps(y, p, w)
    area = 0.0
    for (tp0, fp0), (tp1, fp1) in moves:
        if tp1 > tp0 and not tp0 + fp0:
            area += tp1 * tp1 / (tp1 + fp1)
        elif tp1 > tp0:
            a, b, da, db = map(float, (tp0, tp0 + fp0, tp1 - tp0, tp1 + fp1 - tp0 - fp0))
            heights = [(a + da * k / n) / (b + db * k / n) for k in range(n + 1)]
            total = heights[0] + heights[-1] + 4 * sum(heights[1::2]) + 2 * sum(heights[2:-1:2])
            area += da * total / (3 * n)
    return area / positives


def partial_auc(y, p, w, limit=Fraction(3, 10)):
    moves, positives, negatives = steps(y, p, w)
    area = 0
    for (tp0, fp0), (tp1, fp1) in moves:
        width = min(fp1, limit * negatives) - fp0
        if width > 0:
            area += width * (tp0 + (tp1 - tp0) * width / (fp1 - fp0) / 2) / (positives * negatives)
    return (1 + (area - limit**2 / 2) / (limit - limit**2 / 2)) / 2


def best_point(value, allowed=lambda tpr, fpr: True):
    def metric(y, p, w):
        *_, (positives, negatives) = found = points(y, p, w)
        rates = [(Fraction(tp) / positives, Fraction(fp) / negatives, tp, fp) for tp, fp in found]
        return max(value(*point) for point in rates if allowed(*point[:2]))

    return metric


def precision_in_top(y, p, w, k):
    """Ties at the edge are shared out evenly."""
    for (tp0, fp0), (tp1, fp1) in steps(y, p, w)[0]:
        if tp1 + fp1 >= k:
            return (tp0 + (tp1 - tp0) * (k - tp0 - fp0) / (tp1 + fp1 - tp0 - fp0)) / k
    return mean(y, w) * sum(w) / k


def ece(y, p, w):
    bins = [sum(s > Fraction(k / 10) for k in range(1, 10)) for s in p]
    rows = list(zip(bins, errors(y, p), w, strict=True))
    return sum(abs(sum(e * v for b, e, v in rows if b == k)) for k in range(10)) / sum(w)


def surprise(chance):
    return -math.log(min(max(chance, Fraction(EPS)), 1 - Fraction(EPS)))


def softmax_loss(y, logits):
    return math.log(sum(map(math.exp, logits))) - logits[int(y)]


def of_logits(cross_entropy):
    return {
        "cross_entropy": cross_entropy,
        "perplexity": lambda y, p, w: math.exp(cross_entropy(y, p, w)),
    }


log_loss = mean_of(lambda y, p: surprise(p if y else 1 - p))
SCORES = {
    "roc_auc": roc_auc,
    "gini": lambda y, p, w: 2 * roc_auc(y, p, w) - 1,
    "average_precision": average_precision,
    "pr_auc": pr_auc,
    "ks": best_point(lambda tpr, fpr, tp, fp: abs(tpr - fpr)),
    "partial_auc(max_fpr=0.3)": partial_auc,
    "recall_at_fpr(fpr=0.25)": best_point(lambda tpr, *_: tpr, lambda tpr, fpr: fpr <= 0.25),
    "precision_at_recall(recall=0.75)": best_point(
        lambda tpr, fpr, tp, fp: ratio(tp, tp + fp), lambda tpr, fpr: tpr >= 0.75
    ),
    "precision_at_k(k=10)": lambda y, p, w: precision_in_top(y, p, w, 10),
    "recall(k=10)": lambda y, p, w: 10 * precision_in_top(y, p, w, 10) / (mean(y, w) * sum(w)),
    "lift(fraction=0.25)": lambda y, p, w: precision_in_top(y, p, w, sum(w) / 4) / mean(y, w),
    "hinge_loss": mean_of(lambda y, p: max(1 - (p if y else -p), 0)),
    "brier": mse,
    "log_loss": log_loss,
    "d2_brier": against_mean(mse),
    "d2_log_loss": against_mean(log_loss),
    "ece": ece,
}


# A column of scores for each class or label


def one_hot(y, width):
    return y if isinstance(y[0], list) else [[int(label == k) for k in range(width)] for label in y]


def over_classes(metric, average="macro"):
    def averaged(y, p, w):
        width, hot = len(p[0]), one_hot(y, len(p[0]))
        if average == "micro":
            flat = [[x for row in matrix for x in row] for matrix in (hot, p)]
            return metric(*flat, [v for v in w for _ in range(width)])
        values = [metric(column(hot, k), column(p, k), w) for k in range(width)]
        shares = [mean(column(hot, k), w) if average == "weighted" else 1 for k in range(width)]
        return mean(values, shares)

    return averaged


def roc_auc_ovo(y, p, w):
    def pair(a, b):
        kept = [v if label in (a, b) else 0 for label, v in zip(y, w, strict=True)]
        return roc_auc([label == a for label in y], column(p, int(a)), kept)

    values = [pair(a, b) for a, b in permutations(set(y), 2)]
    return sum(values) / len(values)


class_brier = mean_of(lambda y, p: sum((s - (k == y)) ** 2 for k, s in enumerate(p)))
class_log_loss = mean_of(lambda y, p: surprise(p[int(y)]))


def against_shares(loss):
    def score(y, p, w):
        shares = [mean([label == k for label in y], w) for k in range(len(p[0]))]
        return 1 - loss(y, p, w) / loss(y, [shares] * len(y), w)

    return score


def most_probable(p):
    return [row.index(max(row)) for row in p]


PER_CLASS = {
    "roc_auc_ovr": over_classes(roc_auc),
    "roc_auc_ovr(average='weighted')": over_classes(roc_auc, "weighted"),
    "roc_auc_ovr(average='micro')": over_classes(roc_auc, "micro"),
    "average_precision": over_classes(average_precision),
    "average_precision(average='weighted')": over_classes(average_precision, "weighted"),
}
CLASS_SCORES = PER_CLASS | {
    "roc_auc_ovo": roc_auc_ovo,
    "brier": class_brier,
    "log_loss": class_log_loss,
    "d2_brier": against_shares(class_brier),
    "d2_log_loss": against_shares(class_log_loss),
    "ece": lambda y, p, w: ece(
        [a == b for a, b in zip(y, most_probable(p), strict=True)], [*map(max, p)], w
    ),
    "hinge_loss": mean_of(
        lambda y, p: max(0, 1 - p[int(y)] + max(s for k, s in enumerate(p) if k != y))
    ),
    "top_k_accuracy(k=2)": mean_of(
        lambda y, p: y in sorted(range(len(p)), key=lambda k: (p[k], k))[-2:]
    ),
    "f1_macro": lambda y, p, w: AVERAGED["f1_macro"](y, most_probable(p), w),
}


def dcg(y, p, k=3):
    """Each item gets the mean discount of the ranks that its score ties over."""
    total = 0.0
    for gain, score in zip(y, p, strict=True):
        ranks = range(sum(s > score for s in p), sum(s >= score for s in p))
        if score > -math.inf:
            total += gain * sum(1 / math.log2(r + 2) for r in ranks if r < k) / len(ranks)
    return total


def first_hit(reward):
    """The mean over all placings of the relevant items within the highest tie that has any."""

    def of_list(y, p):
        rows = list(zip(y, p, strict=True))
        best = max((s for gain, s in rows if gain > 0), default=-math.inf)
        if best == -math.inf:
            return 0
        above, tie = sum(s > best for s in p), [gain > 0 for gain, s in rows if s == best]
        firsts = [above + x[0] + 1 for x in combinations(range(len(tie)), sum(tie))]
        return Fraction(sum(map(reward, firsts)), len(firsts))

    return of_list


def caught(y, p, k):
    """Each relevant item counts by the share of its tie's ranks that are among the first k."""
    ties = [
        range(sum(s > own for s in p), sum(s >= own for s in p))
        for gain, own in zip(y, p, strict=True)
        if gain > 0 and own > -math.inf
    ]
    return sum(Fraction(sum(rank < k for rank in tie), len(tie)) for tie in ties)


# Of one ranked list.
LISTS = {
    "dcg(k=3)": dcg,
    "ndcg(k=3)": lambda y, p: dcg(y, p) / dcg(y, y) if any(y) else 0,
    "mrr": first_hit(lambda rank: Fraction(1, rank)),
    "mrr(k=2)": first_hit(lambda rank: Fraction(rank <= 2, rank)),
    "hit_rate(k=2)": first_hit(lambda rank: int(rank <= 2)),
    "precision(k=7)": lambda y, p: Fraction(caught(y, p, 7), 7),
    "precision_at_k(k=2)": lambda y, p: Fraction(caught(y, p, 2), 2),
    "recall(k=2)": lambda y, p: ratio(caught(y, p, 2), sum(gain > 0 for gain in y)),
}


def ranking_loss(y, p):
    rows = list(zip(y, p, strict=True))
    pairs = [a <= b for c, a in rows if c for d, b in rows if not d]
    return ratio(sum(pairs), len(pairs))


def coverage(y, p):
    return max((sum(s >= own for s in p) for c, own in zip(y, p, strict=True) if c), default=0)


LABEL_SCORES = (
    PER_CLASS
    | {
        "roc_auc": over_classes(roc_auc),
        "coverage_error": mean_of(coverage),
        "label_ranking_loss": mean_of(ranking_loss),
        "label_ranking_average_precision": mean_of(
            lambda y, p: average_precision(y, p, exact([1] * len(y))) if any(y) else 1
        ),
    }
    | {name: mean_of(of_list) for name, of_list in LISTS.items()}
)
CLASS_SCORES |= {
    name: mean_of(lambda y, p, of_list=of_list: of_list(one_hot([y], len(p))[0], p))
    for name, of_list in LISTS.items()
}

# One entry for each kind of data in `families.py`. A new metric needs a line in one of these.
FAMILIES = {
    "regression": REGRESSION,
    "outputs": {name: per_output(metric) for name, metric in REGRESSION.items()},
    "two_classes": TWO_CLASSES | ANY_CLASSES,
    "classes": ANY_CLASSES,
    "multilabel": MULTILABEL,
    "scores": SCORES | {"f1": lambda y, p, w: TWO_CLASSES["f1"](y, [s >= 0.5 for s in p], w)},
    "class_scores": CLASS_SCORES,
    "label_scores": LABEL_SCORES,
    "logits": of_logits(mean_of(lambda y, p: softmax_loss(y, [0, p]))),
    "class_logits": of_logits(mean_of(softmax_loss)),
}
