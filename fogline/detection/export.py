"""A stored model as one ONNX file that needs nothing of this package."""

import json
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from ..errors import FoglineError
from ..files import atomic
from .export_graphs import OPSET, preparation, selection
from .predictor import STRIDE
from .protocol import Detector
from .stored import Model


class FlatCandidates(nn.Module):
    """One padded image to a box (N x C, 4) and a score (N x C,) for each candidate and class."""

    def __init__(self, detector: Detector):
        super().__init__()
        self.detector = detector

    def forward(self, padded: Tensor) -> tuple[Tensor, Tensor]:
        boxes, scores = self.detector.candidates(padded)
        return boxes.expand(-1, -1, scores.shape[2], -1).flatten(0, 2), scores.flatten()


def export_onnx(model_folder: Path, out: Path, threshold: float | None = None) -> None:
    """Input `image`: uint8 RGB (height, width, 3) of any size. Outputs `boxes` in its pixels, `scores` and `classes`.

    The metadata's `classes` is the JSON list of names that those index.
    """
    if out.suffix != ".onnx" or out.is_dir():
        raise FoglineError(f"{out} is not the name of an ONNX file. Give one that ends in .onnx and is no folder.")
    model = Model.load(model_folder)
    if threshold is not None:
        model = replace(model, threshold=threshold)
    try:
        with atomic(out) as partial:
            partial.write_bytes(_assemble(model).SerializeToString())
    except OSError as error:
        raise FoglineError(f"{out} cannot be written: {error}. Name a file in a folder that can be.") from error


def _assemble(model: Model) -> onnx.ModelProto:
    exported = _network(model)
    before = preparation(model.size)
    after = selection(len(model.classes), model.threshold, model.architecture.nms_iou)
    # The prefix keeps the exporter's names apart from those of the two other graphs.
    network = onnx.compose.add_prefix_graph(exported.graph, "network/", rename_inputs=False, rename_outputs=False)
    parts = (before, network, after)
    graph = onnx.helper.make_graph(
        [node for part in parts for node in part.node],
        "fogline",
        before.input,
        after.output,
        [tensor for part in parts for tensor in part.initializer],
    )
    for node in graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of the machine that exported
    whole = onnx.helper.make_model(
        graph, producer_name="fogline", ir_version=exported.ir_version, opset_imports=exported.opset_import
    )
    onnx.helper.set_model_props(whole, {"classes": json.dumps(model.classes), "threshold": str(model.threshold)})
    return whole


def _network(model: Model) -> onnx.ModelProto:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # the exporter imports onnxruntime where it is installed
    sides = {axis: STRIDE * torch.export.Dim(name, min=2) for axis, name in ((2, "rows"), (3, "columns"))}
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                FlatCandidates(model.detector).eval(),
                (torch.zeros(1, 3, 5 * STRIDE, 7 * STRIDE),),
                input_names=["padded"],
                output_names=["all_boxes", "all_scores"],
                dynamic_shapes=(sides,),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise FoglineError(
            f"torch cannot export the backbone {model.architecture.backbone} for images of any size: "
            f"{str(error.__cause__ or error)[:300]}\nUse the model through load_detector, or train another backbone."
        ) from error
    assert program is not None
    return program.model_proto


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, which a user can do nothing about."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
