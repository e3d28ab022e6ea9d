import os
from pathlib import Path

import pytest
from hypothesis import settings

from fogline.pipeline.environment import configure_libraries

configure_libraries()  # before torch is imported

PUBLISHED_CHANNELS = [512, 256, 512, 256, 256, 128, 256, 128, 128, 64, 128, 64, 64, 32, 96, 32, 32, 16, 16, 16]

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real photos, which is not part of the repository."""
    folder = Path(os.environ.get("FOGLINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real photos here; FOGLINE_DATA names their folder")
    return folder


@pytest.fixture(scope="session")
def monodepth2_folder(tmp_path_factory):
    """Random weights under the names of Monodepth2's published files."""
    import torch
    from torchvision.models import resnet18

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("monodepth2")
    encoder = {f"encoder.{key}": value for key, value in resnet18().state_dict().items()}
    torch.save({**encoder, "height": 64, "width": 96, "use_stereo": True}, folder / "encoder.pth")
    pairs = [*zip(PUBLISHED_CHANNELS[::2], PUBLISHED_CHANNELS[1::2], strict=True), (16, 1), (32, 1), (64, 1), (128, 1)]
    decoder = {
        f"decoder.{index}.{'conv.conv' if index < 10 else 'conv'}.{key}": value
        for index, pair in enumerate(pairs)
        for key, value in torch.nn.Conv2d(*pair, 3).state_dict().items()
    }
    assert sum(value.numel() for value in decoder.values()) == 3_152_724
    torch.save(decoder, folder / "depth.pth")
    return folder
