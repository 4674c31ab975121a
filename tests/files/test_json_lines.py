import json

import pytest

import fastmetrics as fm


@pytest.fixture
def scored(tmp_path):
    def score(rows, metric="mae", **options):
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        (tmp_path / "a").write_text("\n".join(lines), "utf-8")
        options = {"truth": "y", "pred": "p", "memory_limit": 1} | options
        return fm.evaluate_files(tmp_path / "a", metrics=metric, **options)[metric]

    return score


def test_types_may_widen_and_unread_fields_may_be_anything(scored):
    rows = [{"y": 0, "p": 1, "id": 2**60 + k % 2, "z": [k, "a"][k % 2]} for k in range(5000)]
    rows[4001] = {"id": 2**60 + 1, "p": 1251.5, "y": 0, "long": "x" * 3_000_000}
    assert scored(rows, by="id") == {2**60: 1, 2**60 + 1: pytest.approx(1 + 1250.5 / 2500)}


def test_text_stays_text(scored):
    rows = [
        "\ufeff" + json.dumps({"y": 0, "p": 1, "k": "2024-01-01"}),
        "",
        {"y": 0, "p": 2, "k": "7"},
    ]
    assert scored(rows, by="k") == {"2024-01-01": 1, "7": 2}


def test_both_forms_of_an_accent_are_one_key(scored):
    rows = [{"y": 0, "p": 1, "k": "\xe9"}, {"y": 0, "p": 3, "k": "e\u0301"}]
    assert scored(rows, by="k") == {"\xe9": 2}


def test_fields_inside_objects(scored):
    rows = [
        {"y": "cat", "p": {"dog": 0.1, "cat": 0.9}, "meta": {"at": {"site": "a"}}},
        {"y": "dog", "p": {"cat": 0.6, "dog": 0.4}, "meta": {"at": {"site": "b"}}},
    ]
    assert scored(rows, "accuracy", pred="p.*", by="meta.at.site") == {"a": 1, "b": 0}


def test_a_column_that_starts_late(scored):
    rows = [{"p": 9, "k": None}] * 500 + [{"y": 0, "p": 1, "k": 3}]
    with pytest.warns(UserWarning, match="dropped 500 of 501"):
        assert scored(rows, by="k", drop_missing=True) == {3: 1}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"y": 0, "p": 1', " is not one whole JSON object"),
        ("[1, 2]", " is not one whole JSON object"),
        ('{"y": 0, "p": "high"}', ": column 'p' is \"high\", but line 1 has 1;"),
        ('{"y": 0}', ": column 'p' is missing"),
        ('{"y": 0, "p": NaN}', ": column 'p' is missing"),
    ],
)
def test_errors_name_the_line(scored, line, message):
    with pytest.raises(ValueError, match=f"a, line 3002{message}"):
        scored([{"y": 0, "p": 1}] * 3000 + ["", line, {"y": 0, "p": 1}])
