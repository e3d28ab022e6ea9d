"""A stored model as MLflow serves it. This file is copied into each logged model."""

import base64

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel
from pydantic import BaseModel


class Box(BaseModel):
    name: str
    score: float
    box: list[float]


class ServedDetector(PythonModel):  # type: ignore[misc]
    """Takes image files in base64, and gives each one's boxes above the model's threshold."""

    def load_context(self, context) -> None:  # type: ignore[no-untyped-def]
        from fogline import load_detector

        self.predictor = load_detector(context.artifacts["model"])

    def predict(self, model_input: list[str], params=None) -> list[list[Box]]:  # type: ignore[no-untyped-def]
        from fogline.images import decode_image

        images = (self.predictor(decode_image(base64.b64decode(file))) for file in model_input)
        return [
            [
                Box(name=self.predictor.classes[index], score=score, box=box)
                for box, score, index in zip(found.boxes.tolist(), found.scores.tolist(), found.classes, strict=True)
            ]
            for found in images
        ]


set_model(ServedDetector())
