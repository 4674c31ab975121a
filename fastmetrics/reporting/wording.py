"""Numbers in words and digits. Rounding never turns "nearly all" into "all", or a few into none."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, Context, Decimal

UNDEFINED = "undefined"
_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"))


def decimal(value: float, places: int = 3, whole: float = 1.0) -> str:
    """With `places` decimals, or as many more as keep it from reading as 0 or as `whole`."""
    if not math.isfinite(value):
        return UNDEFINED if math.isnan(value) else "infinite"
    if value and not 1e-6 <= abs(value) < 1e15:
        return f"{value:.3g}"
    if abs(value - whole) > 1e-12:
        while places < 13 and value and round(value, places) in (0, whole):
            places += 1
    return f"{value + 0.0:,.{places}f}"


def places_for(size: float, digits: int = 3) -> int:
    """The decimals that show `digits` significant digits of a number of this size."""
    if not size or not math.isfinite(size):
        return 0
    return max(digits - 1 - math.floor(math.log10(abs(size))), 0)


def _trimmed(text: str) -> str:
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def amount(value: float) -> str:
    """A count, a weight or a quantity: every whole digit, and at least three significant ones."""
    return _trimmed(decimal(value, places_for(value), math.inf))


def at_most(value: float) -> str:
    """As `amount`, rounded up so that it is still a limit."""
    digits = max(3, len(f"{value:.0f}"))
    return amount(float(Context(digits, ROUND_CEILING).plus(Decimal(f"{value:.14g}"))))


def tick(value: float, step: float, largest: float) -> str:
    """One of an axis's numbers, complete in itself: 120M, never 1.2 under a distant "1e8"."""
    if abs(value) < step * 1e-6:
        return "0"
    if not 1e-5 <= largest < 1e15:
        return f"{value:.{places_for(step / largest, 1) + 3}g}"
    unit, suffix = next((x for x in _UNITS if largest >= x[0] and step >= x[0] / 100), (1, ""))
    return _trimmed(f"{value / unit:,.{places_for(step / unit, 2)}f}") + suffix


def exact(number: float) -> str:
    """The shortest digits that read back as the same number."""
    if 1e-6 <= abs(number) < 1:
        return f"{Decimal(repr(float(number))):f}"
    return repr(float(number)).removesuffix(".0").replace("e-0", "e-")


def spelled_out(number: str) -> str:
    """A note on what `exact` gave, for a reader who has not met 2e-19. Plain digits need none."""
    digits, _, exponent = number.removeprefix("-").partition("e")
    if not exponent:
        return ""
    if int(exponent) > 0:
        return f" (a number of {int(exponent) + 1} digits)"
    return f" (a decimal point, {-int(exponent) - 1} zeros, then {digits.replace('.', '')})"


def percent(share: float, places: int | None = None) -> str:
    if math.isnan(share):
        return UNDEFINED
    if places is None:
        return _trimmed(decimal(100 * share, 1, 100.0)) + "%"
    return decimal(100 * share, places, 100.0) + "%"


def count_of(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def of_every_100(hit: float, missed: float, things: str) -> str:
    """As in "83 of every 100 positives". Some weight must be in `hit` or `missed`."""
    if not hit or not missed:
        return f"{'all' if hit else 'none of'} the {things}"
    rounded = round(100 * (hit / (hit + missed)))
    return (
        f"{ {0: 'fewer than 1', 100: 'more than 99'}.get(rounded, rounded) } of every 100 {things}"
    )


def catches(tp: float, fn: float) -> str:
    return (
        f"catches {of_every_100(tp, fn, 'positives')}" if tp or fn else "has no positives to catch"
    )


def flags(flagged: float, passed: float) -> str:
    """What a threshold does, which means more than its digits when the scores are extreme."""
    if not flagged or not passed:
        return f"flags {'every' if flagged else 'no'} case"
    return f"flags the {percent(flagged / (flagged + passed))} of cases that score highest"


def alerts(tp: float, fp: float) -> str:
    if not tp or not fp:
        return "every alert is real" if tp else "no alert is real" if fp else "it raises no alerts"
    share = tp / (tp + fp)
    if share < 1e-15:
        return "almost no alert is real"
    one_in = round(1 / share)
    # "1 in 3" would be a poor name for 39%, so it is used only where it rounds to the same.
    if share < 0.05 or (one_in > 1 and round(100 / one_in) == round(100 * share)):
        return f"1 alert in {one_in:,} is real"
    return f"{of_every_100(tp, fp, 'alerts')} are real"


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def listing(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def some_of(items: list[str], most: int) -> str:
    """As `listing`, ending in "3 more" if there are too many."""
    return listing(
        items if len(items) <= most + 1 else [*items[:most], f"{len(items) - most:,} more"]
    )
