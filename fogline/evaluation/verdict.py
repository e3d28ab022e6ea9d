"""From intervals to plain words."""

from collections.abc import Mapping
from typing import Any

from .bootstrap import CONFIDENCE, Interval

BASELINE = "baseline"
REFERENCES = (BASELINE, "strong")

HELPED = "helped"
HURT = "hurt"
UNSURE = "too few images to tell"
NOT_MEASURED = "not measured"


def judge(difference: float | None, interval: Interval | None) -> dict[str, Any]:
    """`difference`, `low` and `high`, as fractions or None, and the `verdict`."""
    if difference is None:
        verdict = NOT_MEASURED
    elif interval is None or interval[0] <= 0 <= interval[1]:
        verdict = UNSURE
    else:
        verdict = HELPED if interval[0] > 0 else HURT
    low, high = interval or (None, None)
    return {"difference": difference, "low": low, "high": high, "verdict": verdict}


def points(value: float | None, signed: bool = False) -> str:
    """A fraction as AP points, 0 to 100."""
    return "-" if value is None else f"{100 * value:{'+' if signed else ''}z.1f}"


def interval_text(judged: Mapping[str, Any]) -> str:
    if judged["low"] is None:
        return "no interval"
    return f"{points(judged['low'], signed=True)} to {points(judged['high'], signed=True)}"


def sentence(method: str, reference: str, test_set: str, judged: Mapping[str, Any]) -> str:
    interval = "" if judged["low"] is None else f" ({CONFIDENCE:.0%} interval {interval_text(judged)})"
    change = f"{points(judged['difference'], signed=True)} points of mAP50{interval}"
    return f"On {test_set}, {method} against {reference}: {judged['verdict']}, {change}."
