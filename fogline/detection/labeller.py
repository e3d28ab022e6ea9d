"""A pretrained hub detector, speaking in the user's classes."""

import numpy as np
import torch
from torchvision.ops import batched_nms

from ..data.classes import ClassMap
from ..data.model import Detections, Photo
from ..errors import FoglineError
from ..hardware import Hardware
from ..hub import load_from_hub
from ..images import Image, WorkingSize, resize
from .suppression import MOST_DETECTIONS, SCORE_FLOOR

MERGED_IOU = 0.7  # its car and its truck on one object are one vehicle
REMEDY = "Set labeller.model to an object detector on huggingface.co, or to a folder that holds one."


class Labeller:
    def __init__(self, name: str, class_map: ClassMap, size: WorkingSize, hardware: Hardware):
        self.processor, model = load_from_hub(name, "ObjectDetection", "labeller", REMEDY)
        self.model, self.size, self.hardware = hardware.place(model), size, hardware
        own = model.config.id2label
        matched = {number: index for number, label in own.items() if (index := class_map.index(label)) is not None}
        if not matched:
            raise FoglineError(
                f"labeller.model: {name} knows none of the classes {', '.join(class_map.names)}. "
                f"Add its names to data.classes; they are: {', '.join(dict.fromkeys(own.values()))}."
            )
        self.table = torch.tensor([matched.get(number, -1) for number in range(max(own) + 1)])
        self.lacks = [label for index, label in enumerate(class_map.names) if index not in matched.values()]

    @torch.no_grad()
    def __call__(self, photo: Photo, image: Image) -> Detections:
        """In the photo's own pixels."""
        image = resize(image, *self.size.of(photo.width, photo.height))
        inputs = self.processor(images=image, do_resize=False, input_data_format="channels_last", return_tensors="pt")
        # No autocast: these models give boxes as shares of the image, which bfloat16 would round by several pixels.
        outputs = self.model(**inputs.to(self.hardware.device))
        (found,) = self.processor.post_process_object_detection(outputs, SCORE_FLOOR, [(photo.height, photo.width)])
        found = {name: values.cpu() for name, values in found.items()}
        classes = self.table[found["labels"]]
        boxes, scores, classes = (values[classes >= 0] for values in (found["boxes"], found["scores"], classes))
        kept = batched_nms(boxes, scores, classes, MERGED_IOU)[:MOST_DETECTIONS]
        inside = np.clip(boxes[kept].double().numpy(), 0, (photo.width, photo.height) * 2)
        detections = Detections(inside, scores[kept].double().numpy(), classes[kept].numpy())
        return detections[(inside[:, 2:] > inside[:, :2]).all(1)]
