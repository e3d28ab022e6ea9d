"""Finding the model that a command names."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fogline.errors import FoglineError
from fogline.pipeline import layout
from fogline.pipeline.environment import tracking_uri
from fogline.pipeline.relocation import follow_move


@contextmanager
def model_folder(model: str) -> Iterator[Path]:
    """A folder as it is, or an MLflow URI, looked up in MLFLOW_TRACKING_URI or in the current folder's workspace."""
    if not re.match(r"(models|runs):/", model):
        yield Path(model)
        return
    import mlflow
    from mlflow.exceptions import MlflowException

    follow_move(Path())
    uri = tracking_uri(Path())
    if uri.endswith(str(Path.cwd() / layout.MLFLOW_DATABASE)) and not layout.MLFLOW_DATABASE.is_file():
        raise FoglineError(f"To find {model}, run this in its workspace, or set MLFLOW_TRACKING_URI.")
    mlflow.set_tracking_uri(uri)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            copy = Path(mlflow.artifacts.download_artifacts(model, dst_path=scratch))
        except (MlflowException, OSError) as error:
            raise FoglineError(f"MLflow has no model {model} ({error}). `fogline ui` lists those it has.") from None
        yield next((card.parent for card in copy.rglob("model.json")), copy)
