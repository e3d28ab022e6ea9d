"""A model on disk: a folder with `model.json` and `model.safetensors`."""

from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from ..errors import FoglineError
from ..files import recall, store
from ..images import WorkingSize
from .build import build_detector
from .protocol import Architecture, Detector

CARD, WEIGHTS = "model.json", "model.safetensors"


@dataclass(frozen=True)
class Model:
    """A detector with all that it takes to use it."""

    detector: Detector
    architecture: Architecture
    classes: tuple[str, ...]
    size: WorkingSize
    threshold: float = 0.25

    def save(self, folder: Path) -> None:
        card = {"architecture": asdict(self.architecture), "classes": self.classes, "size": asdict(self.size)}
        store(folder / CARD, card | {"threshold": self.threshold})
        save_file({name: value.contiguous() for name, value in self.detector.state_dict().items()}, folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        if not (folder / CARD).is_file():
            raise FoglineError(f"{folder} is not a fogline model: it has no {CARD}. Name WORKSPACE/models/METHOD.")
        try:
            card = recall(folder / CARD)
            anchors = card["architecture"].pop("anchors")
            architecture = Architecture(**card["architecture"], anchors=anchors and tuple(map(tuple, anchors)))
            detector = build_detector(architecture)
            detector.load_state_dict(load_file(folder / WEIGHTS))
            size = WorkingSize(**card["size"])
            return cls(detector.eval(), architecture, tuple(card["classes"]), size, card["threshold"])
        except FoglineError:
            raise
        except (OSError, KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            raise FoglineError(
                f"{folder}: the model is damaged, or its weights do not fit {CARD} ({str(error)[:200]}). "
                "Copy it again, or restore it with `dvc checkout`."
            ) from error
