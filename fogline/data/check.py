"""What `fogline check` says and draws."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..files import atomic, check_output_folder
from ..images import FileError, Image, write_image
from ..parallel import thread_map
from ..progress import track
from .assembly import too_many_lost
from .dataset import Dataset, Problem, counted, printable, problem_lines, shortened
from .drawing import draw_labels
from .model import Kind
from .reading import image_loaders


def summarise(dataset: Dataset) -> dict[str, Any]:
    """What the set holds and what is wrong, ready for JSON. Every image is decoded, to find the damaged ones.

    `boxes` counts by class the objects to be found, and `ignored` the rest. `problems` are lines of text, errors
    first; `usable` is false if there is an error.
    """
    damaged = [Problem.of(result) for result in _decoded(dataset, "checking") if isinstance(result, FileError)]
    problems = [*dataset.problems, *damaged, *too_many_lost(dataset.root, len(damaged), len(dataset.photos), "image")]
    labelled = [labels for labels in dataset.labels if labels is not None]
    counts = Counter(index for labels in labelled for index in labels.objects().classes.tolist())
    tags: dict[str, Counter[str]] = {}
    for photo in dataset.photos:
        for tag, value in photo.tags.items():
            tags.setdefault(tag, Counter())[value] += 1
    return {
        "format": dataset.format,
        "images": len(dataset.photos),
        "boxes": {name: counts[index] for index, name in enumerate(dataset.classes)},
        "ignored": sum(int((labels.kinds != Kind.OBJECT).sum()) for labels in labelled),
        "problems": problem_lines(problems),
        "usable": not any(problem.fatal for problem in problems),
        "background": sum(len(labels) == 0 for labels in labelled),
        "unlabelled": len(dataset.photos) - len(labelled),
        "splits": dict(Counter(photo.split for photo in dataset.photos if photo.split)),
        "tags": {tag: dict(values.most_common()) for tag, values in tags.items()},
    }


def describe(summary: dict[str, Any]) -> str:
    """A summary, for people."""
    kinds = {kind: summary[kind] for kind in ("background", "unlabelled") if summary[kind]}
    facts = {
        "format": summary["format"],
        "images": f"{summary['images']:,}" + (f" ({_counts(kinds)})" if kinds else ""),
        "splits": _counts(summary["splits"]),
        **{tag: _counts(values) for tag, values in summary["tags"].items()},
        "boxes": _counts(summary["boxes"]),
        "ignored": f"{summary['ignored']:,}" if summary["ignored"] else "",
    }
    lines = [printable(f"{name:<10} {value}") for name, value in facts.items() if value]
    problems = summary["problems"]
    if not problems:
        return "\n".join([*lines, "No problems found."])
    verdict = "it can be used" if summary["usable"] else "it cannot be used"
    return "\n".join([*lines, f"{counted(len(problems), 'problem')}; {verdict}:", *shortened(problems)])


def draw_dataset(dataset: Dataset, out: Path) -> None:
    """Write each readable image with its boxes to `out`, as a JPEG under the photo's name."""
    check_output_folder(out, dataset.root)
    names = {photo.name for photo in dataset.photos}
    with atomic(out) as partial:
        partial.mkdir()
        for photo, labels, image in zip(dataset.photos, dataset.labels, _decoded(dataset, "drawing"), strict=True):
            if isinstance(image, FileError):
                continue
            name = photo.name
            while not name.lower().endswith((".jpg", ".jpeg")) or (name != photo.name and name in names):
                name += ".jpg"  # added, not swapped, so that a.png does not take the place of a.jpg
            names.add(name)
            write_image(partial / name, image if labels is None else draw_labels(image, labels, dataset.classes))


def _decoded(dataset: Dataset, doing: str) -> Iterator[Image | FileError]:
    def attempt(load: Callable[[], Image]) -> Image | FileError:
        try:
            return load()
        except FileError as error:
            return error

    return track(thread_map(attempt, image_loaders(dataset.photos)), len(dataset.photos), doing)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
