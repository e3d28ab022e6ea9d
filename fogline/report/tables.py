"""The page's tables, as plain rows for the template."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..evaluation.verdict import points
from .context import Paper


@dataclass(frozen=True)
class Table:
    """Figures, already worded, by row name."""

    columns: list[str]
    rows: list[tuple[str, list[str]]]


def on_set(by_method: Mapping[str, Mapping[str, Any]], name: str) -> dict[str, Any]:
    """One set's entries, by method, of a part of the comparison that is by method and then set."""
    return {method: by_set[name] for method, by_set in by_method.items() if name in by_set}


def points_table(rows: Mapping[str, Mapping[str, float | None]]) -> Table:
    """From fractions by row and then column."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    return Table(columns, [(name, [points(row.get(column)) for column in columns]) for name, row in rows.items()])


def score_table(comparison: Mapping[str, Any], name: str) -> Table:
    """Every figure of one set."""
    classes, seeds = comparison["sets"][name]["classes"], on_set(comparison["seeds"], name)
    several = any(len(each["map50"]) > 1 for each in seeds.values())
    rows = []
    for method, scores in on_set(comparison["metrics"], name).items():
        figures = [scores["map50"], scores["map"], scores["precision"], scores["recall"], *scores["ap50"].values()]
        each, deviation = ", ".join(map(points, seeds[method]["map50"])), points(seeds[method]["deviation"])
        rows.append((method, [*map(points, figures), *([each, deviation] if several else [])]))
    spread = ["mAP50 by seed", "standard deviation"] if several else []
    return Table(["mAP50", "mAP", "precision", "recall", *(f"AP50 {label}" for label in classes), *spread], rows)


def level_table(comparison: Mapping[str, Any], name: str) -> Table:
    by_method = on_set(comparison["by_level"], name).items()
    return points_table({method: {level: own[level]["map50"] for level in own} for method, own in by_method})


def paper_table(comparison: Mapping[str, Any], paper: Paper) -> Table:
    names = list(dict.fromkeys(name for row in (*paper.figures.values(), *paper.quoted.values()) for name in row))

    def cells(theirs: Mapping[str, float], ours: Mapping[str, Any]) -> list[str]:
        pairs = [
            (f"{theirs[name]:g}" if name in theirs else "-", points(ours.get(name, {}).get("map50"))) for name in names
        ]
        return [cell for pair in pairs for cell in pair]

    rows = [(method, cells(row, comparison["metrics"].get(method, {}))) for method, row in paper.figures.items()]
    rows += [(f"{label} (quoted)", cells(row, {})) for label, row in paper.quoted.items()]
    return Table([f"{name}: {whose}" for name in names for whose in ("paper", "ours")], rows)


def bar_reach(differences: Mapping[str, Mapping[str, Any]]) -> float:
    """How far from zero one set's interval bars must reach, as a fraction of AP."""
    judged = [columns["map50"] for against in differences.values() for columns in against.values()]
    return 1.1 * max([0.01, *(abs(each[key] or 0) for each in judged for key in ("difference", "low", "high"))])
