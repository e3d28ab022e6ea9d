"""Generate the demo's street scenes."""

from fogline.data.demo import write_demo
from fogline.pipeline import layout
from fogline.pipeline.settings import Params


def run(params: Params) -> None:
    assert params.data.scenes
    write_demo(layout.SCENES, params.data.split_seed, **params.data.scenes.model_dump())
