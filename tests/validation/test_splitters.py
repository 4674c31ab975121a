import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

import fastmetrics as fm

RNG = np.random.default_rng(0)
X = RNG.normal(size=(103, 2))
Y = RNG.permutation(np.repeat(["a", "b", "c"], [70, 23, 10]))
GROUPS = RNG.integers(30, size=103)


def held_out(splitter, groups=None):
    return [test.tolist() for _, test in splitter.split(X, Y, groups)]


@pytest.mark.parametrize("groups", [None, GROUPS, GROUPS.astype(str)])
@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("kind", [fm.KFold, fm.MonteCarlo])
def test_splits_partition_the_rows_and_are_reproducible(kind, stratify, groups, backend):
    splitter = kind(5, stratify=stratify, rng=1)
    for train, test in splitter.split(X, Y, groups):
        assert sorted([*train, *test]) == list(range(103))
        assert len(train) > len(test) > 0
        assert groups is None or not set(groups[train]) & set(groups[test])
    splits = held_out(splitter, groups)
    assert len(splits) == splitter.get_n_splits() == 5
    assert splits == held_out(kind(5, stratify=stratify, rng=1), groups)
    assert splits != held_out(kind(5, stratify=stratify, rng=2), groups)


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0), np.random.RandomState(0)])
def test_a_splitter_always_repeats_its_own_splits(rng):
    splitter = fm.MonteCarlo(3, rng=rng)
    assert (
        held_out(splitter) == held_out(splitter) == held_out(pickle.loads(pickle.dumps(splitter)))
    )
    assert held_out(splitter) != held_out(fm.MonteCarlo(3, rng=rng))


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_each_repeat_tests_every_row_once(groups):
    folds = held_out(fm.KFold(4, repeats=2, rng=0), groups)
    assert sorted(np.concatenate(folds[:4])) == sorted(np.concatenate(folds[4:])) == [*range(103)]
    assert sorted(folds[:4]) != sorted(folds[4:])


def test_stratified_folds_differ_by_one_row_at_most():
    folds = held_out(fm.KFold(5, stratify=True, rng=0))
    counts = np.array([[np.sum(Y[fold] == label) for label in "abc"] for fold in folds])
    assert np.ptp(counts, axis=0).max() == np.ptp(counts.sum(axis=1)) == 1


def test_grouped_folds_are_balanced_in_size_and_class():
    groups = np.repeat(np.arange(200), np.random.default_rng(0).integers(1, 12, 200))
    y = groups % 10 == 0
    folds = [test for _, test in fm.KFold(5, stratify=True, rng=0).split(y, y, groups)]
    assert np.ptp([y[fold].sum() for fold in folds]) <= 11
    assert np.ptp([len(fold) for fold in folds]) <= 22


def rows_of(table):
    """The class and group of each row, from (group, class) counts."""
    groups, classes = np.indices(np.shape(table)).reshape(2, -1).repeat(np.ravel(table), axis=1)
    return classes, groups


def test_mixed_groups_leave_no_side_without_a_class():
    y, groups = rows_of([(10, 0)] * 5 + [(9, 1)] * 4 + [(0, 60)])
    for seed in range(30):
        for splitter in (
            fm.KFold(5, stratify=True, rng=seed),
            fm.KFold(5, stratify=True, shuffle=False),
            fm.MonteCarlo(5, stratify=True, rng=seed),
            fm.MonteCarlo(5, 1, stratify=True, rng=seed),
        ):
            for train, test in splitter.split(y, y, groups):
                assert set(y[train]) == set(y[test]) == {0, 1}
        assert all(map(np.ptp, fm.train_test_split(y, stratify=y, groups=groups, rng=seed)))


def test_every_class_is_on_every_side_whenever_a_full_search_can_do_it():
    rng, n_possible = np.random.default_rng(0), 0
    deals = np.array(list(itertools.product(range(3), repeat=7)))
    pairs = [list(pair) for pair in itertools.combinations(range(7), 2)]
    for seed in range(150):
        table = rng.integers(1, 30, (7, 4)) * (rng.random((7, 4)) < 0.55)
        if not table.any(axis=1).all():
            continue
        y, groups = rows_of(table)
        splitters = []
        if np.all([((deals == k) @ table).all(axis=1) for k in range(3)], axis=0).any():
            splitters.append(fm.KFold(3, stratify=True, rng=seed))
        if any(table[x].any(0).all() and np.delete(table, x, 0).any(0).all() for x in pairs):
            splitters.append(fm.MonteCarlo(3, 2, stratify=True, rng=seed))
        for splitter in splitters:
            n_possible += 1
            for train, test in splitter.split(y, y, groups):
                assert len(set(y[train])) == len(set(y[test])) == 4
    assert n_possible > 100


def test_a_subclass_of_a_pandas_type_is_split_by_position():
    class Series(pd.Series):
        pass

    class Frame(pd.DataFrame):
        pass

    rows = np.arange(10)
    given = Series(rows, index=rows[::-1]), Frame({"a": rows}, index=rows[::-1])
    _, expected, _, series, _, frame = fm.train_test_split(rows, *given, rng=0)
    assert series.tolist() == frame["a"].tolist() == expected.tolist()


def test_unshuffled_folds_are_runs():
    folds = [test.tolist() for _, test in fm.KFold(3, shuffle=False).split(range(7))]
    assert folds == [[0, 1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize("stratify", [False, True])
def test_monte_carlo_tests_every_row_equally_often(stratify):
    splits = held_out(fm.MonteCarlo(2000, stratify=stratify, rng=0))
    assert {len(test) for test in splits} == {31}
    np.testing.assert_allclose(np.bincount(np.concatenate(splits)) / 2000, 31 / 103, atol=0.045)
    assert splits[:7] == held_out(fm.MonteCarlo(7, stratify=stratify, rng=0))
    if stratify:
        assert {np.sum(Y[test] == "c") for test in splits} <= {3, 4}


def test_a_class_of_two_is_on_both_sides():
    y = np.arange(100) < 2
    for _, test in fm.MonteCarlo(20, 0.05, stratify=True, rng=0).split(y, y):
        assert (y[test].sum(), len(test)) == (1, 5)


@pytest.mark.parametrize(("size", "expected"), [(0.07, 7), (0.3, 30), (0.301, 31), (12, 12)])
def test_test_size(size, expected):
    assert len(fm.train_test_split(np.arange(100), test_size=size)[1]) == expected


def test_splits_are_lazy():
    tracemalloc.start()
    next(fm.MonteCarlo(10**6).split(X))
    next(fm.KFold(5, repeats=10**5).split(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_train_test_split_keeps_types_and_alignment():
    rows = np.arange(20)
    frame = pd.DataFrame({"a": rows}, index=rows[::-1])
    given = [rows, list(rows), frame, frame["a"], pl.DataFrame({"a": rows}), pa.table({"a": rows})]
    *parts, _, sparse_test = fm.train_test_split(*given, sparse.coo_matrix(rows[:, None]), rng=0)
    assert [len(part) for part in parts[:2]] == [14, 6]
    for original, test in zip(given, parts[1::2], strict=True):
        assert type(test) is type(original)
        np.testing.assert_array_equal(np.asarray(test).ravel(), parts[1])
    np.testing.assert_array_equal(sparse_test.toarray().ravel(), parts[1])


def test_train_test_split_stratifies_and_groups():
    y = np.arange(100) < 10
    for seed in range(10):
        assert fm.train_test_split(y, stratify=y, rng=seed)[1].sum() == 3
        assert fm.train_test_split(range(100), y, stratify=True, rng=seed)[3].sum() == 3
    train, test = fm.train_test_split(GROUPS, groups=GROUPS, rng=0)
    assert not set(train) & set(test)


@pytest.mark.parametrize("routing", [False, True])
def test_scikit_learn_accepts_ours(routing):
    y, splitter = X[:, 0] + X[:, 1] ** 2, fm.KFold(4, rng=0)
    splits = splitter.split(X, y, GROUPS)
    expected = [Ridge().fit(X[a], y[a]).score(X[b], y[b]) for a, b in splits]
    groups = {"params": {"groups": GROUPS}} if routing else {"groups": GROUPS}
    with sklearn.config_context(enable_metadata_routing=routing):
        np.testing.assert_allclose(cross_val_score(Ridge(), X, y, cv=splitter, **groups), expected)
        search = GridSearchCV(Ridge(), {"alpha": [1, 1e6]}, cv=fm.MonteCarlo(3, rng=0)).fit(X, y)
    assert (search.n_splits_, search.best_params_) == (3, {"alpha": 1})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.KFold(11, stratify=True).split(X, Y), "class 'c' is too small.* only 10"),
        (lambda: fm.MonteCarlo(stratify=True).split(X[:4], [0, 0, 0, 1]), "class 1 is too small"),
        (lambda: fm.KFold(2, stratify=True).split(X, Y, Y), "only 1 of the groups"),
        (lambda: fm.KFold(104).split(X), "104 folds from 103 rows"),
        (lambda: fm.KFold(4).split(X, groups=Y), "4 folds from 3 groups"),
        (lambda: fm.KFold(stratify=True).split(X), "needs y"),
        (lambda: fm.KFold(stratify=True).split(X, X[:, 0]), "cannot stratify"),
        (lambda: fm.MonteCarlo(10**9), "n_splits must be .* to 1,000,000"),
        (lambda: fm.KFold(5, repeats=10**9), "repeats must be .* to 200,000"),
        (lambda: fm.KFold(1), "n_splits must be"),
        (lambda: fm.KFold(repeats=2, shuffle=False), "needs shuffle"),
        (lambda: fm.KFold(rng="seed"), "rng must be"),
        (lambda: fm.MonteCarlo(test_size=1.0), "test_size must be"),
        (lambda: fm.MonteCarlo(test_size=103).split(X), "none to train on"),
        (lambda: fm.MonteCarlo(test_size=2, stratify=True).split(X, Y), "stratify 3 classes"),
        (lambda: fm.train_test_split(X, Y[1:]), "differ in length"),
        (lambda: fm.train_test_split([]), "at least two"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
