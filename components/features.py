"""Feature vectors of each domain, before and after adaptation, for the report's plot."""

from fogline.data.reading import load_images
from fogline.detection.embedding import embed
from fogline.detection.stored import Model
from fogline.files import store
from fogline.hardware import Hardware
from fogline.pipeline import layout
from fogline.pipeline.settings import Params

from . import sets

IMAGES = 50  # of each domain


def run(params: Params, before: str, after: str, *domains: str) -> None:
    hardware = Hardware.choose(params.compute.device, params.compute.precision)
    photos = {name: sets.photos(name) for name in domains}
    few = {name: each[:: max(1, len(each) // IMAGES)][:IMAGES] for name, each in photos.items()}
    features = {}
    for stage, method in (("before", before), ("after", after)):
        detector = Model.load(layout.model(method)).detector
        features[stage] = {name: embed(detector, load_images(each), hardware).tolist() for name, each in few.items()}
    store(layout.FEATURES, {"features": features})
