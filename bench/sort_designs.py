"""Other ways to sort for an exact AUC of non-negative float64 scores, without input checks."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

import fastmetrics as fm


def _words(y, scores):
    return (scores.view(np.uint64) << np.uint64(1)) | y.astype(np.uint64)


@numba.njit(nogil=True)
def _auc_of_sorted(words):
    area = negatives = below = positives = 0
    for i, word in enumerate(words):
        if word >> np.uint64(1) != words[i - 1] >> np.uint64(1):
            below = negatives
        label = np.int64(word & np.uint64(1))
        area += label * (below + negatives)  # within a tie the negatives come first
        negatives, positives = negatives + 1 - label, positives + label
    return area / (2 * positives * negatives)


def by_argsort(y, scores):
    return _auc_of_sorted(_words(y, scores)[np.argsort(_words(y, scores))])


def by_one_sort(y, scores):
    words = _words(y, scores)
    words.sort()
    return _auc_of_sorted(words)


def by_halves(y, scores):
    words = _words(y, scores)
    words.partition(len(words) // 2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(np.ndarray.sort, np.array_split(words, 2)))
    return _auc_of_sorted(words)


@numba.njit(nogil=True)
def _merged_count(positives, negatives, ties_count):
    i = j = total = 0
    while i < len(positives) and j < len(negatives):
        below = (negatives[j] < positives[i]) | (ties_count & (negatives[j] == positives[i]))
        total, i, j = total + j * (1 - below), i + 1 - below, j + below
    return total + (len(positives) - i) * j


def by_class(y, scores):
    with ThreadPoolExecutor(2) as pool:
        sides = list(pool.map(lambda label: np.sort(scores.compress(y == label)), (1, 0)))
        counts = pool.map(lambda ties_count: _merged_count(*sides, ties_count), (False, True))
        return sum(counts) / (2 * len(sides[0]) * len(sides[1]))


@numba.njit(nogil=True)
def _radix_sorted(words):
    spare = np.empty_like(words)
    for shift in range(0, 64, 11):
        starts = np.zeros(2049, np.int64)
        for word in words:
            starts[np.int64(word >> np.uint64(shift) & np.uint64(2047)) + 1] += 1
        starts = np.cumsum(starts)
        for word in words:
            digit = word >> np.uint64(shift) & np.uint64(2047)
            spare[starts[digit]] = word
            starts[digit] += 1
        words, spare = spare, words
    return words


def by_radix(y, scores):
    return _auc_of_sorted(_radix_sorted(_words(y, scores)))


DESIGNS = {
    "A global argsort, then a gather": by_argsort,
    "A radix sort in Numba, 11 bits a pass": by_radix,
    "NumPy's sort of words that hold score and class": by_one_sort,
    "The same, split at the median between two threads": by_halves,
    "NumPy's sort of each class on its own thread, then a merge": by_class,
    "Ranges sorted in cache (ours, with all its checks)": fm.roc_auc_score,
}
