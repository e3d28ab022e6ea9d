"""Which model to use, chosen on validation sets alone, and whether it helped."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from .verdict import BASELINE, NOT_MEASURED, points, sentence


def recommend(
    metrics: Mapping[str, Mapping[str, Mapping[str, Any]]], val: Sequence[str], candidates: Sequence[str], default: str
) -> dict[str, Any]:
    """The candidate with the best mean mAP50 over the `val` sets, which all hold objects. A tie goes to `default`."""
    scores = {
        method: fmean(metrics[method][name]["map50"] for name in val)
        for method in candidates
        if val and all(name in metrics.get(method, {}) for name in val)
    }
    if not scores:
        reason = f"The default method; the choice is {NOT_MEASURED}. A labelled --val set would choose among them."
        return {"method": default, "measured": False, "reason": reason, "scores": {}}
    best = max(scores, key=lambda method: (scores[method], method == default))
    reason = f"The best mAP50 on {', '.join(val)} ({points(scores[best])}). Test sets had no part in the choice."
    return {"method": best, "measured": True, "reason": reason, "scores": scores}


def answer(
    method: str, differences: Mapping[str, Mapping[str, Any]], val: Sequence[str], test: Sequence[str]
) -> dict[str, Any]:
    """Did `method` help on the target? `findings` has a verdict for each set and reference; `note` qualifies them."""
    findings = [
        {
            "set": name,
            "reference": reference,
            **judged["map50"],
            "sentence": sentence(method, reference, name, judged["map50"]),
        }
        for name in test or val
        for reference, judged in differences[name].get(method, {}).items()
    ]
    if not test and not val:
        note = f"The gain on the target is {NOT_MEASURED}: no labelled target set holds objects. Give one with --test."
    elif method == BASELINE:
        note = f"The model to use is {BASELINE} itself, so there is no gain to measure."
    elif not findings:
        note = f"The gain is {NOT_MEASURED}: that needs both {method} and {BASELINE} in `compare`."
    elif not test:
        note = "These sets also chose the model, which flatters it. A separate --test set gives a fair figure."
    else:
        note = None
    return {"method": method, "findings": findings, "note": note}
