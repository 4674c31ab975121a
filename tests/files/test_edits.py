"""Seeded edits to delimited text: each gives the right answer or an error that names the file."""

import csv
import io

import numpy as np
import pytest

import fastmetrics as fm

NOTES = [
    "plain",
    "",
    "two words",
    "a, b",
    'said "hi"',
    "one\ntwo",
    "well, yes\nno, thanks, bye",
    "7",
]
TYPED = [*'""",;\t| \n\r\0\x1e#\'-.e0\\', "\ufeff", "\r\n", '""', ',"', "é"]


def table(rng, notes):
    """Rows under a header, in some order of columns. Each row has an error of its own."""
    n, order = rng.integers(3, 12), rng.permutation(4)
    rows = [["y", "p", "note", "more"]] + [
        [str(k % 2), str(k % 2 + 2**k + 0.5), *map(str, rng.choice(notes, 2))] for k in range(n)
    ]
    return [[row[k] for k in order] for row in rows], np.mean(2 ** np.arange(n) + 0.5)


def saved(rows, delimiter, **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
    return text.getvalue()


def outcome(path, content):
    """The mean error and the number of rows, or None for a refusal."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    try:
        (row,) = fm.evaluate_files(path, truth="y", pred="p", metrics="mae").to_records()
    except ValueError as error:
        assert path.name in str(error), repr(content)
        return None
    return row["value"], row["n"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "edited.txt"


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_whatever_a_csv_writer_saves_is_read(path, delimiter):
    rng = np.random.default_rng(0)
    for _ in range(40):
        rows, mean = table(rng, NOTES)
        quoting, ending = (
            int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
            rng.choice(["\n", "\r\n"]),
        )
        text = saved(rows, delimiter, quoting=quoting, lineterminator=str(ending))
        assert outcome(path, text) == (pytest.approx(mean), len(rows) - 1), repr(text)


@pytest.mark.parametrize("delimiter", ",;\t| ")
def test_quotation_marks_typed_into_notes_never_lose_a_row(path, delimiter):
    rng, found = np.random.default_rng(1), set()
    for _ in range(80):
        rows, mean = table(rng, ["fine"] * 8 + ['"great', '15"', '"', 'a"b', '"so"'])
        text = "".join(delimiter.join(row) + "\n" for row in rows)
        got = outcome(path, text)
        assert got in (None, (pytest.approx(mean), len(rows) - 1)), repr(text)
        found.add(got is None)
    assert found == {True, False}


def test_a_stray_quotation_mark_is_located(path):
    notes = ["ok", '"great product', "ok", "ok", 'screen is 15"', "ok"]
    path.write_text("y\tp\tnote\n" + "".join(f"0\t{k}\t{x}\n" for k, x in enumerate(notes)))
    with pytest.raises(ValueError, match="line 3: a quotation mark here is closed only on line 6"):
        fm.evaluate_files(path, truth="y", pred="p", metrics="mae")


@pytest.mark.parametrize("delimiter", ",;\t")
def test_an_edit_to_a_note_changes_no_number(path, delimiter):
    rng = np.random.default_rng(2)
    for _ in range(100):
        rows, mean = table(rng, NOTES)
        rows[rng.integers(1, len(rows))][rows[0].index("note")] += "@"
        text = saved(rows, delimiter).replace("@", TYPED[rng.integers(len(TYPED))])
        assert outcome(path, text) in (None, (pytest.approx(mean), len(rows) - 1)), repr(text)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_edit_reads_as_pythons_parser_does_or_is_refused(path, delimiter):
    rng, n_read = np.random.default_rng(3), 0
    for _ in range(150):
        rows, _ = table(rng, NOTES)
        text = saved(rows, delimiter, lineterminator="\n")
        start = rng.integers(text.index("\n") + 1, len(text))
        typed = TYPED[rng.integers(len(TYPED))] * rng.integers(2)
        text = text[:start] + typed + text[start + rng.integers(3) :]
        if (got := outcome(path, text)) is None:
            continue
        lines = io.StringIO(text, newline=None)
        cells = csv.DictReader(lines, delimiter=delimiter, skipinitialspace=True)
        filled = [x for x in cells if (x["y"] or "").strip()]
        try:
            errors = [abs(float(x["p"].strip()) - float(x["y"].strip())) for x in filled]
        except ValueError:  # a spelling such as 3- or 1,5, which Python does not know
            assert got[1] == len(filled), repr(text)
            continue
        assert got == (pytest.approx(np.mean(errors)), len(errors)), repr(text)
        n_read += 1
    assert n_read > 30


def test_damaged_bytes_never_crash(path):
    rng, found = np.random.default_rng(4), set()
    lines = b"".join(b'{"y": 0, "p": %d.5, "z": {"a": [1]}}\n' % k for k in range(5))
    for k in range(300):
        content = bytearray(lines if k % 2 else saved(table(rng, NOTES)[0], ",").encode())
        for place in rng.integers(len(content), size=rng.integers(1, 3)):
            content[place] = rng.integers(256 if k % 3 == 0 else 128)
        found.add(outcome(path, bytes(content[: rng.choice([None, place])])) is None)
    assert found == {True, False}
