"""The comparison, for a terminal of 80 columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..data.dataset import printable
from ..evaluation.metrics import PROTOCOLS
from ..evaluation.verdict import HELPED, HURT, interval_text, points
from .tables import on_set
from .wording import set_caption

_STYLES = {HELPED: "green", HURT: "red"}
_GAP = 2  # spaces between columns


def print_comparison(comparison: Mapping[str, Any], console: Console | None = None) -> None:
    """Print the result of `compare`: a table for each set, the verdicts on the target, and the model to use."""
    console = console or Console()
    console.print(_text(f"AP points at IoU 0.5. {PROTOCOLS[comparison['protocol']]}.", "dim"))
    for name, about in comparison["sets"].items():
        console.print(Text.assemble("\n", _text(name, "bold"), f": {set_caption(about)}"))
        for table in _score_tables(on_set(comparison["metrics"], name), about["classes"], console.width):
            console.print(table)
        if about["role"] in ("val", "test") and comparison["differences"][name]:
            console.print()
            console.print(_verdicts(comparison["differences"][name], comparison["confidence"]))
    console.print()
    for warning in comparison["warnings"]:
        console.print(_text(f"Warning: {warning}", "yellow"))
    for finding in comparison["answer"]["findings"]:
        console.print(_text(finding["sentence"], _STYLES.get(finding["verdict"], "")))
    if comparison["answer"]["note"]:
        console.print(_text(comparison["answer"]["note"]))
    chosen = comparison["recommended"]
    console.print(Text.assemble(_text(f"Model to use: {chosen['method']}. ", "bold"), _text(chosen["reason"])))


def _score_tables(scores: Mapping[str, Mapping[str, Any]], classes: Sequence[str], width: int) -> Iterator[Table]:
    """Classes that do not fit in `width` go on in a further table, since a squeezed column would lose digits."""
    columns = [("mAP50", [each["map50"] for each in scores.values()])]
    columns += [(name, [each["ap50"][name] for each in scores.values()]) for name in classes]
    while columns:
        room, count = width - max(map(len, ["method", *scores])), 0
        while count < len(columns) and (room := room - max(len(columns[count][0]), len("100.0")) - _GAP) >= 0:
            count += 1
        shown, columns = columns[: count or 1], columns[count or 1 :]
        table = _table(["method"], [title for title, _ in shown])
        for method, *values in zip(scores, *(values for _, values in shown), strict=True):
            table.add_row(_text(method), *(_text(points(value)) for value in values))
        yield table


def _verdicts(differences: Mapping[str, Mapping[str, Any]], confidence: float) -> Table:
    table = _table(["method", "against"], ["mAP50", f"{confidence:.0%} interval"])
    table.add_column(_text("verdict"))
    for method, against in differences.items():
        for reference, columns in against.items():
            judged = columns["map50"]
            cells = (method, reference, points(judged["difference"], signed=True), interval_text(judged))
            table.add_row(*map(_text, cells), _text(judged["verdict"], _STYLES.get(judged["verdict"], "")))
    return table


def _table(names: Sequence[str], figures: Sequence[str]) -> Table:
    table = Table(box=None, padding=(0, _GAP // 2), pad_edge=False, header_style="underline")
    for title in names:
        table.add_column(_text(title), overflow="fold")
    for title in figures:
        table.add_column(_text(title), justify="right", overflow="fold")
    return table


def _text(words: str, style: str = "") -> Text:
    """Rich reads markup in a plain string, and a name may hold anything."""
    return Text(printable(words), style)
