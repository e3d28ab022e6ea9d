"""Where things lie in a workspace. Paths are relative to it, since stages run there."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the start of a stage needs these paths, and not pydantic
    from .settings import Params

OUTPUT_FOLDERS = "scenes data labels leaks depth haze translation models runs predictions evaluation code".split()  # noqa: SIM905
SCENES = Path("scenes")
CLASSES = Path("labels/classes.json")
DEPTH = Path("depth")
HAZE = Path("haze")
CYCLEGAN = Path("translation/cyclegan.safetensors")
IMPORTANCE = Path("translation/weights.json")
MODEL_LABELLED = Path("labels/target.model-labelled.coco.json")
FEATURES = Path("evaluation/features.json")
COMPARISON = Path("evaluation/comparison.json")
METRICS = Path("reports/metrics.json")
REPORT = Path("reports/index.html")
PICTURES = Path("reports/pictures")
STATE = Path(".fogline")  # what belongs to this machine alone
SCRATCH = STATE / "unfinished"  # checkpoints
MLFLOW_DATABASE = Path("mlflow.db")
MLFLOW_ARTIFACTS = Path("mlartifacts")


def images(name: str) -> Path:
    """Of a set: `source`, `source-test`, `target`, `translated`, a val or test set..."""
    return Path("data", name)


def labels(name: str) -> Path:
    return Path("labels/sets", f"{name}.json")


def leaks(name: str) -> Path:
    return Path("leaks", f"{'source' if name == 'translated' else name}.json")


def code(component: str) -> Path:
    return Path("code", f"{component}.txt")


def repeat_name(method: str, repeat: int) -> str:
    return f"{method}-repeat{repeat}" if repeat else method


def model(name: str) -> Path:
    return Path("models", name)


def run(name: str) -> Path:
    """The record of a training: a file apart, so that the model's own files depend on the seed alone."""
    return Path("runs", f"{name}.json")


def curve(name: str) -> Path:
    """A detector's loss by step, for `dvc plots`."""
    return Path("runs", f"{name}.csv")


def predictions(name: str) -> Path:
    return Path("predictions", name)


def found(name: str, scored_set: str) -> Path:
    return predictions(name) / f"{scored_set}.safetensors"


def visibility_set(metres: int) -> str:
    return f"visibility-{metres}"


def user_sets(params: "Params") -> list[str]:
    return [*params.data.val, *params.data.test]


def scored_sets(params: "Params") -> dict[str, tuple[str, str]]:
    """Every set that the models are scored on, with the sets that hold its images and its labels."""
    hazed = ["source-haze", *map(visibility_set, params.source_haze.visibilities)]
    return (
        {"source": ("source-test", "source-test")}
        | {name: (name, "source-test") for name in hazed}
        | {name: (name, name) for name in user_sets(params)}
    )
