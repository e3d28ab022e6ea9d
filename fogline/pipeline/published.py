"""The two papers' figures, in points, by method and by the role of the test set."""

from ..report.context import Paper

_HSU = "Hsu et al., Progressive Domain Adaptation for Object Detection"
_QUOTED = "Faster R-CNN in the wild (Chen et al.)"


def _on_test(**figures: float) -> dict[str, dict[str, float]]:
    return {method: {"test": figure} for method, figure in figures.items()}


PAPERS = {
    "waymo": Paper(
        "Tran et al., Toward Improving Robustness of Object Detectors against Domain Shift, Table I",
        "mAP",
        {
            "baseline": {"source": 41.58, "source-haze": 36.17, "test": 72.54},
            "synt": {"source": 42.65, "source-haze": 41.91, "test": 77.88},
        },
    ),
    "foggy-cityscapes": Paper(
        f"{_HSU}, Table 1",
        "mAP",
        _on_test(baseline=19.6, direct=26.9, augment=36.1, progressive=36.9, oracle=39.2),
        {_QUOTED: {"test": 27.6}},
    ),
    "kitti-cityscapes": Paper(
        f"{_HSU}, Table 2",
        "car AP",
        _on_test(baseline=28.8, direct=38.2, augment=40.6, progressive=43.9, oracle=55.8),
        {_QUOTED: {"test": 38.5}},
    ),
}


def paper(name: str, test_set: str | None) -> Paper:
    """With the paper's real test set under the name that it has in this workspace."""
    published = PAPERS[name]
    figures, quoted = (
        {
            method: {test_set if role == "test" and test_set else role: value for role, value in row.items()}
            for method, row in rows.items()
        }
        for rows in (published.figures, published.quoted)
    )
    return Paper(published.name, published.metric, figures, quoted)
