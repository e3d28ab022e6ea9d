"""Find copies of test images among the training images, which then train nothing.

A stage of its own, so that a new test set retrains only if it really holds such a copy.
"""

from fogline.data.leaks import find_copies
from fogline.data.prepared import load_fingerprints
from fogline.errors import FoglineError
from fogline.files import store
from fogline.pipeline import layout
from fogline.pipeline.settings import Params

from . import sets


def run(params: Params, *names: str) -> None:
    held_out = [each for name in ("source-test", *params.data.test) for each in load_fingerprints(layout.images(name))]
    for name in names:
        photos = sets.photos(name)
        copies = [photos[index].name for index in sorted(find_copies(load_fingerprints(layout.images(name)), held_out))]
        if len(copies) == len(photos):
            raise FoglineError(
                f"Every image of the {name} is also a test image, and test images train nothing. "
                f"Give the {name} other images, or name the labelled set with --val, not --test."
            )
        if copies:
            print(f"{len(copies)} of the {name}'s images are also test images, and are kept out of training.")
        store(layout.leaks(name), {"copies": copies})
