"""The page's plots. Each is an SVG in a data URI, where a browser runs nothing and fetches nothing."""

import io
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..evaluation.metrics import RECALLS
from ..evaluation.verdict import BASELINE
from .pictures import data_uri

CLASSES_PLOTTED = 7

Panel = Callable[[Axes], None]

_PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a52c7", "#8c6d31", "#a6b021"]
_BASELINE_COLOUR = "#59636e"
_COLUMNS = 4
_POINTS_PLOTTED = 300  # of each domain's features
_STYLE = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "svg.fonttype": "none",  # the browser's fonts cover every script
    "svg.hashsalt": "fogline",  # the same page from the same figures
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa4af",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebee",
    "legend.frameon": False,
}


def method_colours(methods: Iterable[str]) -> dict[str, str]:
    others = cycle(_PALETTE)
    return {method: _BASELINE_COLOUR if method == BASELINE else next(others) for method in methods}


def precision_recall(curves: Mapping[str, Mapping[str, Sequence[float]]], colours: Mapping[str, str]) -> str:
    """`curves` is by method and then class: a panel for the mean of the classes, and one for each of the first few."""

    def panel(axes: Axes, title: str, classes: Sequence[str]) -> None:
        for method, own in curves.items():
            axes.plot(RECALLS, np.mean([own[name] for name in classes], axis=0), color=colours[method], label=method)
        axes.set(title=title, xlabel="recall", xlim=(0, 1), ylim=(0, 1.02))
        axes.set_ylabel("precision", visible=axes is axes.figure.axes[0])

    names = list(next(iter(curves.values())))
    panels = [partial(panel, title=name, classes=[name]) for name in names[:CLASSES_PLOTTED]]
    mean = [partial(panel, title="mean of all classes", classes=names)] if len(names) > 1 else []
    return _chart(mean + panels, (2.6, 2.4) if mean else (4.2, 2.8))


def against_visibility(series: Mapping[str, Sequence[Mapping[str, Any]]], colours: Mapping[str, str]) -> str:
    def panel(axes: Axes) -> None:
        for method, rows in series.items():
            values = 100 * np.array([row["map50"] for row in rows], float)
            axes.plot([row["visibility"] for row in rows], values, "o-", color=colours[method], label=method)
        ticks = sorted({row["visibility"] for rows in series.values() for row in rows})
        axes.set(xscale="log", xlabel="visibility in metres (denser haze to the left)", ylabel="mAP50", ylim=(0, 103))
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()

    return _chart([panel], (6.4, 3.2))


def weight_histogram(weights: Sequence[float] | np.ndarray) -> str:
    def panel(axes: Axes) -> None:
        axes.hist(weights, bins=40, range=(0, max(1.0, float(np.max(weights)))), color=_PALETTE[0])
        axes.set(xlabel="importance weight", ylabel="translated images")

    return _chart([panel], (6.4, 2.4))


def feature_plot(features: Mapping[str, Mapping[str, np.ndarray]]) -> str:
    """`features` is by stage and then domain. Stages are different networks, so each has its own projection."""
    colours = method_colours(dict.fromkeys(domain for domains in features.values() for domain in domains))

    def panel(axes: Axes, stage: str) -> None:
        for domain, flat in project(features[stage]).items():
            axes.scatter(flat[:, 0], flat[:, 1], s=12, alpha=0.65, linewidths=0, color=colours[domain], label=domain)
        axes.set(title=stage, xticks=[], yticks=[])

    return _chart([partial(panel, stage=stage) for stage in features], (3.8, 3.2))


def project(domains: Mapping[str, np.ndarray]) -> dict[str, NDArray[np.float64]]:
    """Each domain's (images, channels) as (images, 2) on the principal axes of them all; large domains are thinned."""
    kept = {name: np.asarray(rows, np.float64)[:: len(rows) // _POINTS_PLOTTED + 1] for name, rows in domains.items()}
    every = np.concatenate(list(kept.values()))
    centre = every.mean(axis=0)
    principal = np.linalg.svd(every - centre, full_matrices=False).Vh[:2]
    principal = np.pad(principal, ((0, 2 - len(principal)), (0, 0)))
    return {name: (rows - centre) @ principal.T for name, rows in kept.items()}


def _chart(panels: Sequence[Panel], inches: tuple[float, float]) -> str:
    """Panels of that size each, in rows, above one legend."""
    columns, rows = min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS)
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # matplotlib only measures the text
        figure = Figure(figsize=(inches[0] * columns, inches[1] * rows + 0.3), layout="constrained")
        for number, panel in enumerate(panels, 1):
            panel(figure.add_subplot(rows, columns, number))
        series = {str(each.get_label()): each for axes in figure.axes for each in (*axes.lines, *axes.collections)}
        if series:
            across = max(1, int(figure.get_figwidth() / 1.25))
            figure.legend(list(series.values()), list(series), loc="outside lower center", ncols=across)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", svg.getvalue())
