import struct

import numpy as np
import pytest
import torch

from fogline.detection.anchors import fit_anchors
from fogline.detection.build import build_detector
from fogline.detection.darknet_weights import load_darknet_weights
from fogline.detection.mish import Mish
from fogline.detection.protocol import Architecture
from fogline.errors import FoglineError

TINY_VALUES = (24_251_276 - 20) // 4  # from the size of the published yolov4-tiny.weights
FINE_HEAD, COARSE_HEAD = 255 * 257, 255 * 513
# After the coarse head come a 1x1 and a 3x3 convolution, each with its batch norm, and the fine head.
COARSE_HEAD_END = TINY_VALUES - FINE_HEAD - 256 * (4 + 384 * 9) - 128 * (4 + 256)


def build(family="yolov4-tiny", classes=80, **settings):
    return build_detector(Architecture(family, "cspdarknet53", classes, **settings))


def write(path, count, header=None):
    """Each value is its own place in the file."""
    header = header or struct.pack("<3iQ", 0, 2, 5, 32_000)
    path.write_bytes(header + np.arange(count, dtype="<f4").tobytes())
    return path


@pytest.mark.parametrize(
    ("family", "classes", "parameters"),
    [
        ("yolov4", 80, 64_363_101),
        ("yolov4", 8, 63_975_381),
        ("yolov4-tiny", 80, 6_056_606),
        ("yolov4-tiny", 8, 5_890_286),
    ],
)
def test_parameter_counts_are_darknets(family, classes, parameters):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in build(family, classes).parameters()) == parameters


def test_cspdarknet53_gives_three_maps_through_72_mish_layers():
    with torch.device("meta"):
        detector = build("yolov4")
        features = detector.features(torch.zeros(1, 3, 64, 96))
    assert [maps.shape[1:] for maps in features] == [(256, 8, 12), (512, 4, 6), (1024, 2, 3)]
    assert sum(isinstance(module, torch.nn.Mish) for module in detector.modules()) == 72
    assert [head.layout.scale_xy for head in detector.heads] == [1.2, 1.1, 1.05]


def test_tiny_has_the_published_masks_and_uses_every_fitted_anchor():
    fitted = tuple((size, size) for size in range(10, 70, 10))
    with torch.device("meta"):
        published, own = build(), build(anchors=fitted)
        with pytest.raises(FoglineError, match="takes 6 anchors, not 3"):
            build(anchors=fitted[:3])
    assert [(head.layout.stride, head.layout.anchors, head.layout.scale_xy) for head in published.heads] == [
        (16, ((23, 27), (37, 58), (81, 82)), 1.05),
        (32, ((81, 82), (135, 169), (344, 319)), 1.05),
    ]
    assert own.heads[0].layout.anchors + own.heads[1].layout.anchors == fitted


@pytest.mark.parametrize("header", [None, struct.pack("<4i", 0, 1, 0, 7)], ids=["0.2", "0.1"])
def test_weights_land_in_darknets_order(tmp_path, header):
    detector = build()
    load_darknet_weights(detector, write(tmp_path / "tiny.weights", TINY_VALUES, header))
    convolution, norm, _ = detector.backbone.stem[0]
    first = [norm.bias, norm.weight, norm.running_mean, norm.running_var, convolution.weight.flatten()]
    assert torch.cat(first).tolist() == list(range(32 * (4 + 27)))
    fine, coarse = (head.output for head in detector.heads)
    assert coarse.bias[0] == COARSE_HEAD_END - COARSE_HEAD
    assert fine.weight.flatten()[-1] == TINY_VALUES - 1


def test_heads_for_other_classes_stay_as_they_were_made(tmp_path):
    detector = build(classes=3)
    heads = [parameter.clone() for parameter in detector.heads.parameters()]
    load_darknet_weights(detector, write(tmp_path / "tiny.weights", TINY_VALUES))
    assert all(map(torch.equal, heads, detector.heads.parameters()))
    assert detector.neck.up16[0][1].bias[0] == COARSE_HEAD_END


def test_a_conv_file_fills_the_first_layers_only(tmp_path):
    detector = build(classes=3)
    count = COARSE_HEAD_END - COARSE_HEAD
    load_darknet_weights(detector, write(tmp_path / "tiny.conv.29", count))
    assert detector.neck.out32[0].weight.flatten()[-1] == count - 1
    assert not detector.neck.up16[0][1].bias.any()


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("short.weights", TINY_VALUES - 1),
        ("long.weights", TINY_VALUES + 1),
        ("cut-between-layers.weights", COARSE_HEAD_END),
        ("cut-inside-a-layer.conv.29", 1000),
    ],
)
def test_a_file_that_is_not_used_up_exactly_changes_nothing(tmp_path, name, count):
    detector = build()
    with pytest.raises(FoglineError, match=f"{name}.*does not use up exactly"):
        load_darknet_weights(detector, write(tmp_path / name, count))
    assert not detector.backbone.stem[0][1].bias.any()


def test_other_files_and_other_detectors_are_refused(tmp_path):
    with torch.device("meta"):
        detector, other = build(), build_detector(Architecture("yolov4", "resnet18", 1))
    (tmp_path / "page.weights").write_text("<html>404: there is no such file</html>.")
    (tmp_path / "empty.weights").touch()
    for name in ("page.weights", "empty.weights", "missing.weights"):
        with pytest.raises(FoglineError, match=f"{name} cannot be read"):
            load_darknet_weights(detector, tmp_path / name)
    with pytest.raises(FoglineError, match="fit only yolov4"):
        load_darknet_weights(other, write(tmp_path / "some.weights", 10))


def test_fitted_anchors_find_the_clusters():
    shapes = np.array([(10, 30), (40, 20), (120, 90)])
    sizes = shapes.repeat([300, 100, 30], 0) * np.random.default_rng(0).uniform(0.9, 1.1, (430, 2))
    anchors = fit_anchors(sizes, 3, seed=1)
    np.testing.assert_allclose(anchors, shapes, rtol=0.05)
    assert anchors == fit_anchors(sizes, 3, seed=1)


@pytest.mark.parametrize("sizes", [[(20, 30)], [(20, 30)] * 50, [(20, 30), (0, 5), (np.nan, 1), (60, 40)]])
def test_few_or_equal_boxes_still_give_distinct_anchors(sizes):
    anchors = fit_anchors(np.array(sizes), 9, seed=0)
    assert len(anchors) == 9 and (20, 30) in anchors
    assert (np.diff(np.prod(anchors, 1), prepend=0) > 0).all()


def test_no_boxes_give_no_anchors():
    with pytest.raises(FoglineError, match="no box"):
        fit_anchors(np.empty((0, 2)), 9, seed=0)


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
def test_mish_in_bfloat16_equals_torchs_for_every_value(layout):
    every = torch.arange(1 << 16).to(torch.uint16).view(torch.bfloat16).nan_to_num(0, 1, -1)
    maps = every.view(2, 8, 64, 64).contiguous(memory_format=layout).requires_grad_()
    upstream = torch.randn(maps.shape, generator=torch.Generator().manual_seed(0)).bfloat16()
    found, truth = Mish()(maps), torch.nn.functional.mish(maps)
    assert torch.equal(found, truth)
    torch.testing.assert_close(*(torch.autograd.grad(each, maps, upstream) for each in (found, truth)))
