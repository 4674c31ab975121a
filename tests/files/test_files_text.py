"""Delimited text as people save it."""

import numpy as np
import pytest

import fastmetrics as fm

CLEAN = "y,my_score,note\n0,0.25,a\n1,0.75,b\n1,0.5,c\n0,0.625,d\n"
BRIER = (0.25**2 + 0.25**2 + 0.5**2 + 0.625**2) / 4


@pytest.fixture
def scored(tmp_path):
    def score(text, metric="mae", **options):
        (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        options = {"truth": "y", "pred": "p"} | options
        return fm.evaluate_files(tmp_path / "a.csv", metrics=metric, **options)[metric]

    return score


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'y,my_score\n0,"0,25"\n1,"0,75"\n1,"0,5"\n0,"0,625"\n',
    "percent": "y,my_score\n0,25%\n1,75 %\n1,50%\n0,62.5%\n",
    "byte-order mark": "\ufeff" + CLEAN,
    "marked and quoted": '\ufeff"y","my_score","note"' + CLEAN[15:],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN[:-1],
    "titles": "sep=,\nScores, by day, March,,\nTarget:,y\n\n" + CLEAN,
    "empty rows": CLEAN.replace("a\n", "a\n\n,,\n  \n") + ",,\n",
    "header spelling": CLEAN.replace("y,my_score", " Y , My Score "),
    "spaces": CLEAN.replace(",", " , ").replace("a\n", '"a, b"\n'),
    "booleans": "y,my_score\nfalse,0.25\nTRUE,0.75\nTrue,0.5\nFALSE,0.625\n",
    "whole floats": CLEAN.replace("\n1,", "\n1.0,"),
    "ends in delimiters": CLEAN.replace("\n", ",\n"),
    "rows end in delimiters": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "joined end to end": CLEAN + "\ufeff" + CLEAN,
    "line break in a cell": CLEAN.replace("b\n", '"b\n1,0.1,x\nwell, fine, thanks"\n'),
    "NumPy's header": "# " + CLEAN,
    "NumPy's spaces": "# " + CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", "   ").replace("\n1", "\n  1"),
    "R's table": '"y" "my_score" "note"\n"1" 0 0.25 "a b"\n"2" 1 0.75 NA\n"9" 1 0.5 "c"\n'
    '"4" 0 0.625 "d"\n',
    "R's, with commas": '"y","my_score"\n"a",0,0.25\n"b",1,0.75\n"c",1,0.5\n"d",0,0.625\n',
    "row names, unquoted": "y\tmy_score\ng7\t0\t0.25\ng2\t1\t0.75\ng5\t1\t0.5\ng1\t0\t0.625\n",
    "row numbers": "y,my_score,z\n0,0,0.25,\n1,1,0.75,x\n2,1,0.5,\n3,0,0.625,\n",
    "ids, and rows end in delimiters": "id,y,my_score,z\n1,0,0.25,a,\n2,1,0.75,b,\n3,1,0.5,c,\n"
    "4,0,0.625,d,\n",
    "starts like another format": "ORCID,y,my_score\na,0,0.25\nb,1,0.75\nc,1,0.5\nd,0,0.625\n",
    "a record separator": CLEAN.replace("a\n", "a\n\x1e\n"),
    "inch mark": CLEAN.replace("b\n", '5" disk\n'),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_same_as_clean(scored, text):
    assert scored(text, "brier", pred="my_score") == BRIER


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1 234,5", "1\u202f000"], [1234.5, 1000]),
        (["1'234.5", "1.5E3"], [1234.5, 1500]),
        (["$1,200.50", "-$3", "4 €"], [1200.5, -3, 4]),
        (["\uff11\uff0e\uff15", "2"], [1.5, 2]),
        (["(2.5)", "3.5-", "\u22124"], [-2.5, -3.5, -4]),
    ],
)
def test_spellings_of_numbers(scored, cells, values):
    text = "k;y;p\n" + "".join(f"{k};-9000;{cell}\n" for k, cell in enumerate(cells))
    assert scored(text, by="k") == {k: 9000 + value for k, value in enumerate(values)}


@pytest.mark.parametrize("mark", ".,")
def test_a_doubtful_mark_is_never_guessed(scored, mark):
    with pytest.raises(ValueError, match=r"line 2: column 'p' .* could be 1\.250 or 1250"):
        scored(f"y;p\n0;1{mark}250\n")
    assert scored(f"y;p\n0;1{mark}250\n", decimal=",") == (1.25 if mark == "," else 1250)
    assert scored(f"y;p\n0,0;1{mark}250\n") == (1.25 if mark == "," else 1250)


@pytest.mark.parametrize("mark", ".,")
def test_floats_are_read_exactly(scored, mark):
    values = np.random.default_rng(0).lognormal(0, 40, 500).tolist()
    text = "k;y;p\n" + "".join(f"{k};0;{x!r}\n" for k, x in enumerate(values))
    assert scored(text.replace(".", mark), "max_error", by="k") == dict(enumerate(values))


def test_large_integer_scores_stay_apart(scored):
    assert scored(f"y,p\n0,{2**62}\n1,{2**62 + 1}\n", "roc_auc") == 1


@pytest.mark.parametrize(
    "keys", [["007", "7"], ["1.1", "1.10"], [str(10**18), str(10**18 + 1)], ["NA", "null"]]
)
def test_keys_stay_as_written(scored, keys):
    assert scored(f"k,y,p\n{keys[0]},0,1\n{keys[1]},0,2\n", by="k") == {keys[0]: 1, keys[1]: 2}


def test_both_forms_of_an_accent_are_one_key(scored):
    assert scored("k,y,p\n\xe9,0,1\ne\u0301,0,3\n", by="k") == {"\xe9": 2}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("7", "007", "is '007', but '7' elsewhere"),
        ("Poor", "poor", "is 'poor', but 'Poor' elsewhere"),
        ("1", "3+", "is '3\\+', which is not a number"),
        ("low", "2", "is '2', a number among words"),
        ("low", "NA", "is missing \\('NA'\\)"),
    ],
)
def test_doubtful_labels(scored, first, second, message):
    text = f"y,p\n{first},{first}\n{second},{first}\n{first},{first}\n{first},{first}\n"
    with pytest.raises(ValueError, match=f"line 3: column 'y' {message}"):
        scored(text, "accuracy")
    assert scored(text, "accuracy", text_labels=True) == 0.75


def test_truths_and_predictions_are_spelled_alike(scored):
    with pytest.raises(ValueError, match="column 'p' is 'cat', but 'Cat' elsewhere"):
        scored("y,p\nCat,cat\n", "accuracy")


def test_none_is_a_class_among_words(scored):
    assert scored("y,p\nNone,0.1\nMild,0.9\n", "roc_auc", pos_label="None") == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\ny,p\n0,1\n\n,\n0,abc\n", "line 7: column 'p' is 'abc', which is not a number"),
        ('y,p,z\n0,1,"a\n\nb"\n0,,c\n', "line 5: column 'p' is missing"),
        ("y,p,z\n0,1,a\n,,b\n", "line 3: column 'y' is missing"),
        ("y,p\n0,1\n0,0x10\n", "line 3: column 'p' is '0x10'"),
        ("y,p\n0,#DIV/0!\n", "line 2: column 'p' is missing"),
        ("y;p\n0;0,5\n0;1,5\n0;2.5\n", "line 4: column 'p' is '2.5'"),
        ("y,p\n0,1\n0,0,5\n", "line 3: the header has 2 cells, but this row has 3"),
        ("y,p,z\n0,1,\n0,0,5,\n", "line 3: the header has 3 cells, but this row has 4"),
        ("y,p,z\n0,1,a\n0,1\n", "line 3: the header has 3 cells, but this row has 2"),
        ('y,p,z\n0,1,a\n0,1,"b\n0,9,c\n', "line 3: a quotation mark is never closed"),
        ("k,y,p\na,1,2\nb,1,2\nTotal,2,4\n,,\n", "line 4: 'Total' looks like a row of totals"),
        ("Title\ntruth;guess\n0;1\n", "no column 'y'; its columns are 'truth', 'guess'"),
        ("y,p,p\n0,1,2\n", "'p' could be either, so rename one"),
        ("y,p,z\n0,3.0,3.5,\n1,2.0,2.5,\n2,4.0,1.0,\n", "line 2: .* start with row names or"),
        ("y,p,z\n17,3.0,3.5,\n4,2.0,2.5,\n9,4.0,1.0,\n", "line 2: .* start with row names or"),
        ('z,y,p,w\na,0,1,"b\nc,0,2,d\n"e",0,3,g\n', "line 2: .*a quotation mark here is closed"),
        ('y,p,z,w\n0,1,a,"b\n0,2,"c",\n0,3,d,e\n', "line 2: .*a quotation mark here is closed"),
        ('y,p,z,w\n0,1,a,"b\n0,2,"c d\n0,3,d,e\n', "line 2: a quotation mark here is closed"),
        ("k,y,p\n1,0,0,5\n2,1,0,75\n3,1,0,25\n", "line 2: the header has 3 cells"),
        ("id\ty\tp\n1\t0\t0.5\t7\n2\t1\t0.7\t7\n3\t1\t0.2\t7\n", "line 2: the header has 3"),
        ("y,p\n", "there are no rows"),
        ("\n\n", "has no header row"),
        ("", "is empty"),
        (b"PK\x03\x04...", "workbook"),
        ("y,p\n0,1\n".encode("utf-16"), "name its encoding"),
        ("y,p,z\n0,1,\xe9\n".encode("cp1252"), "name its encoding"),
    ],
)
def test_refusals_name_their_cause(scored, text, message):
    with pytest.raises(ValueError, match=f"a.csv.*{message}"):
        scored(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_encodings(scored, encoding):
    assert scored("k,y,p\n\xe9,0,1\n".encode(encoding), by="k", encoding=encoding) == {"\xe9": 1}


def test_blocks_that_end_inside_quotes(scored):
    notes = ["plain", '"one\n0,99,two\nthree"', '"a ""b"""', '5" disk', '"\n\n"']
    rows = [f"0,{k},{notes[j]}\n" for k, j in enumerate(np.random.default_rng(0).choice(5, 20_001))]
    text = "y,p,note\n" + "".join(rows)
    assert scored(text, memory_limit=1) == 10_000
    with pytest.raises(ValueError, match=f"line {len(text.splitlines()) + 1}: column 'p'"):
        scored(text + "0,x,\n", memory_limit=1)
