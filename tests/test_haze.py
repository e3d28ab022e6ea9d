import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fogline import Haze
from fogline.depth.maps import Disparity, Metres, RelativeDepth
from fogline.errors import FoglineError
from fogline.haze.law import Atmosphere, koschmieder
from fogline.haze.samplers import HazeSampler, unitless_depth

WHITE = (255, 255, 255)


def scene(height=6, width=8, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 256, (height, width, 3), np.uint8), rng.uniform(2, 120, (height, width)).astype(np.float32)


def test_black_under_white_airlight():
    hazy = koschmieder(np.zeros((1, 3, 3), np.uint8), np.float32([[10, 100, np.inf]]), Atmosphere(0.02, WHITE))
    assert hazy[0, :, 0].tolist() == [46, 220, 255]


@given(st.integers(1, 400), st.integers(1, 400), st.floats(0, 2), st.tuples(*[st.floats(0, 255)] * 3), st.booleans())
def test_the_law_rounds_to_the_nearest_level_on_arrays_and_tensors(height, width, beta, airlight, grey):
    image, depth = scene(height, width)
    atmosphere = Atmosphere(beta, airlight[:1] * 3 if grey else airlight)
    t = np.exp(-beta * depth.astype(np.float64))[..., None]
    exact = image * t + np.array(atmosphere.airlight) * (1 - t)
    assert np.abs(koschmieder(image, depth, atmosphere) - exact).max() < 0.501
    assert np.abs(koschmieder(torch.tensor(image), torch.tensor(depth), atmosphere).numpy() - exact).max() < 0.501


def test_clear_air_changes_nothing_even_at_infinity():
    image, depth = scene()
    assert np.array_equal(koschmieder(image, depth * np.inf, Atmosphere(0, WHITE)), image)


def test_views_give_the_same_as_copies():
    image, depth = scene(8, 8)
    image, depth = image.swapaxes(0, 1)[::-1], depth.T[::-1]
    atmosphere = Atmosphere(0.03, (200, 190, 170))
    assert np.array_equal(koschmieder(image, depth, atmosphere), koschmieder(image.copy(), depth.copy(), atmosphere))


def test_contrast_is_five_percent_at_the_visibility():
    hazy = Haze(visibility=80, airlight=200)(np.zeros((1, 1, 3), np.uint8), np.float32([[80]]))
    assert hazy.tolist() == [[[190] * 3]]


def test_the_papers_draws_fill_their_ranges():
    rng = np.random.default_rng(0)
    draws = np.array([(a.beta, *a.airlight) for a in (HazeSampler.of().draw(rng) for _ in range(2000))])
    assert draws.min(0) == pytest.approx([1, 150, 150, 150], rel=0.01)
    assert draws.max(0) == pytest.approx([3, 255, 255, 255], rel=0.01)


@given(st.integers(2, 40), st.integers(1, 40))
def test_unitless_depth_is_normalised_disparity_whatever_the_kind(height, width):
    depth = scene(height, width)[1]
    disparity = 1 / depth
    expected = 1 - ((disparity - disparity.min()) / (np.percentile(disparity, 95) - disparity.min())).clip(0, 1)
    for kind in Metres(depth), RelativeDepth(depth * 7), Disparity(disparity * 30 + 1):
        assert unitless_depth(kind) == pytest.approx(expected, abs=1e-4)


def test_the_released_curve():
    disparity = np.float32([[0, 0.125, 0.25, 0.5, *[1] * 16]])
    assert unitless_depth(Disparity(disparity), "released")[0, :5] == pytest.approx(
        [1, 0.898, 0.808, 0.608, 0.039], abs=0.001
    )


def test_flat_depth_is_all_far():
    assert (unitless_depth(Metres(np.full((4, 4), 9, np.float32))) == 1).all()


def test_controls_ignore_depth():
    def distance(control, depth_seed=0, seed=0):
        return HazeSampler.of(control=control).distance(
            Metres(scene(40, 60, depth_seed)[1]), np.random.default_rng(seed)
        )

    assert distance("ramp")[:, 7] == pytest.approx(np.linspace(1, 0, 40))
    assert np.array_equal(distance("random"), distance("random", depth_seed=1))
    assert not np.array_equal(distance("random"), distance("random", seed=1))
    assert 0 <= distance("random").min() < 0.3 < 0.7 < distance("random").max() <= 1


def test_every_layout_gives_the_same_pixels():
    def haze(image, depth):
        return Haze(visibility=(60, 300), seed=3)(image, depth)

    image, depth = scene()
    expected = haze(image, depth)
    tensor, tensor_depth = torch.tensor(image).permute(2, 0, 1).contiguous(), torch.tensor(depth)
    assert np.array_equal(haze(image, depth[..., None].astype(np.float64)), expected)
    assert np.array_equal(haze(image.transpose(2, 0, 1), depth).transpose(1, 2, 0), expected)
    assert np.array_equal(haze(tensor, tensor_depth[None]).permute(1, 2, 0).numpy(), expected)
    batch = haze(torch.stack([tensor] * 2), torch.stack([tensor_depth] * 2)[:, None])
    assert np.array_equal(batch[0].permute(1, 2, 0).numpy(), expected)
    assert not torch.equal(batch[0], batch[1])
    assert np.array_equal(image, scene()[0])


def test_a_tensor_stays_on_its_device():
    image, depth = scene()
    hazy = Haze(100)(torch.tensor(image, device="meta"), depth)
    assert (hazy.device.type, hazy.dtype, hazy.shape) == ("meta", torch.uint8, image.shape)


def test_missing_depth_is_not_zero_metres():
    depth = np.float32([[100, 0, np.nan, -1, 100, np.inf]])
    hazy = Haze(visibility=149.8, airlight=255)(np.zeros((1, 6, 3), np.uint8), depth)
    assert hazy[0, :, 0].tolist() == [220] * 5 + [255]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"visibility": 50, "beta": 1}, "exactly one"),
        ({"visibility": 0}, "above 0"),
        ({"visibility": (300, 60)}, "low to high"),
        ({"beta": float("nan")}, "finite"),
        ({"airlight": 300}, "0 to 255"),
        ({"airlight": (1, 2, 3)}, "a number, or a range"),
        ({"control": "noise"}, "none, random, ramp"),
        ({"visibility": 50, "curve": "released"}, "with beta"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(FoglineError, match=message):
        Haze(**settings)


def test_bad_inputs_are_refused():
    image, depth = scene()
    for arguments, message in [
        ((image / 255, depth), "uint8"),
        ((image, depth.T), "shape"),
        ((image, depth.astype(np.uint16)), "256"),
        ((image.tolist(), depth), "array or a tensor"),
        ((image, depth * 0), "missing"),
        ((image, Disparity(depth)), "no scale"),
    ]:
        with pytest.raises(FoglineError, match=message):
            Haze(100)(*arguments)


class Hazy(torch.utils.data.Dataset):
    def __init__(self, seed):
        self.haze = pickle.loads(pickle.dumps(Haze(visibility=(60, 300), seed=seed)))

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.haze(*scene())


def test_each_worker_and_epoch_draws_its_own_haze_reproducibly():
    def two_epochs(seed):
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(Hazy(seed), num_workers=2)
        return [batch.numpy().tobytes() for _ in range(2) for batch in loader]

    first = two_epochs(0)
    assert len(set(first)) == 8
    assert two_epochs(0) == first
    assert not set(two_epochs(1)) & set(first)


def test_haze_loads_no_heavy_library():
    code = "import sys; from fogline import Haze; print({'torch', 'matplotlib', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
