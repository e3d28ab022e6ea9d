"""The report: one HTML file that needs no other file, no script and no network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..evaluation import verdict
from ..evaluation.metrics import PROTOCOLS
from ..files import atomic
from . import charts, pictures, tables
from .context import ReportContext
from .wording import set_caption

_ORDER = ("test", "val", "source-haze", "source")  # the target first, since the question is about it


def write_report(path: Path, comparison: Mapping[str, Any], context: ReportContext) -> None:
    """Write the result of `compare`, with whatever `context` holds, to `path`."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(points=verdict.points, interval=verdict.interval_text)
    colours = charts.method_colours(comparison["metrics"])
    names = sorted(comparison["sets"], key=lambda name: _ORDER.index(comparison["sets"][name]["role"]))
    by_visibility = comparison["by_visibility"]
    page = environment.get_template("page.html").render(
        comparison=comparison,
        context=context,
        protocol=PROTOCOLS[comparison["protocol"]],
        confidence=f"{comparison['confidence']:.0%}",
        tones={verdict.HELPED: "good", verdict.HURT: "bad", verdict.UNSURE: "unsure", verdict.NOT_MEASURED: "unsure"},
        colours=colours,
        classes_plotted=charts.CLASSES_PLOTTED,
        sets=[_set_section(name, comparison, context, colours) for name in names],
        visibility=by_visibility and charts.against_visibility(by_visibility, colours),
        paper=context.paper and tables.paper_table(comparison, context.paper),
        strips=[pictures.strip_row(strip) for strip in context.strips],
        best=[pictures.strip_row(strip) for strip in context.best_translations],
        worst=[pictures.strip_row(strip) for strip in context.worst_translations],
        weights=len(context.weights) and charts.weight_histogram(context.weights),
        features=context.features and charts.feature_plot(context.features),
    )
    with atomic(path) as partial:
        partial.write_text(page, encoding="utf-8")


def _set_section(
    name: str, comparison: Mapping[str, Any], context: ReportContext, colours: Mapping[str, str]
) -> dict[str, Any]:
    about, curves = comparison["sets"][name], tables.on_set(comparison["curves"], name)
    return {
        "name": name,
        "role": about["role"],
        "caption": set_caption(about),
        "classes": about["classes"],
        "scores": tables.score_table(comparison, name),
        "differences": comparison["differences"][name],
        "reach": tables.bar_reach(comparison["differences"][name]),
        "curves": any(curves.values()) and charts.precision_recall(curves, colours),
        "sizes": tables.points_table(tables.on_set(comparison["by_size"], name)),
        "levels": tables.level_table(comparison, name),
        "gallery": pictures.gallery(name, comparison, context),
    }
