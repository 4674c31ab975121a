import re

import pytest

from fastmetrics.reporting import wording
from fastmetrics.reporting.names import all_shown


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (wording.catches, (83, 17), "catches 83 of every 100 positives"),
        (wording.catches, (999, 1), "catches more than 99 of every 100 positives"),
        (wording.catches, (1, 999), "catches fewer than 1 of every 100 positives"),
        (wording.catches, (5, 0), "catches all the positives"),
        (wording.catches, (0, 5), "catches none of the positives"),
        (wording.catches, (0, 0), "has no positives to catch"),
        (wording.alerts, (1, 3), "1 alert in 4 is real"),
        (wording.alerts, (39, 61), "39 of every 100 alerts are real"),
        (wording.alerts, (1, 4999), "1 alert in 5,000 is real"),
        (wording.alerts, (999, 1), "more than 99 of every 100 alerts are real"),
        (wording.alerts, (0, 3), "no alert is real"),
        (wording.alerts, (0, 0), "it raises no alerts"),
        (wording.percent, (0.99999,), "99.999%"),
        (wording.percent, (0.00001,), "0.001%"),
        (wording.percent, (1.0,), "100%"),
        (wording.decimal, (0.99996,), "0.99996"),
        (wording.decimal, (-0.0002,), "-0.0002"),
        (wording.amount, (1234567.8,), "1,234,568"),
        (wording.amount, (100.0,), "100"),
        (wording.amount, (0.012345,), "0.0123"),
        (wording.at_most, (12.31,), "12.4"),
        (wording.at_most, (0.1 + 0.2,), "0.3"),
    ],
)
def test_numbers_in_words(function, arguments, expected):
    assert function(*arguments) == expected


def test_every_sentence_on_alerts_is_close_to_the_truth():
    for tp in range(1, 60):
        for fp in range(1, 400):
            text, share = wording.alerts(tp, fp), tp / (tp + fp)
            if match := re.match(r"1 alert in (\d+)", text):
                assert int(match[1]) > 1 and abs(1 / int(match[1]) - share) <= 0.01
            else:
                said = int(text.split()[0])
                assert 0 < said < 100 and abs(said / 100 - share) <= 0.005 + 1e-12


def test_names_stay_short_printable_and_distinct():
    long = ["a" * 99 + k + "b" * 99 for k in "xy"]
    texts = all_shown([*long, "\x1b[0m\n", "", 1, "1", 0.1234567, 2.0])
    assert len(set(texts)) == 8 and max(map(len, texts)) < 70
    assert texts[2:] == ["\\x1b[0m\\n", "(blank)", "1", "1 (6)", "0.1234567", "2"]
