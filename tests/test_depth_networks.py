import hashlib
import os
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch

from fogline.data.model import Photo
from fogline.depth import monodepth2
from fogline.depth.estimators import open_estimator
from fogline.depth.maps import Disparity, Metres, RelativeDepth
from fogline.downloads import download
from fogline.errors import FoglineError

PHOTO = Photo("a.png", Path("a.png"), 90, 50)
IMAGE = np.random.default_rng(0).integers(0, 256, (50, 90, 3), np.uint8)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FOGLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@contextmanager
def serving(body, status=200, length=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/a%2Bb.zip"
        finally:
            server.shutdown()


@pytest.mark.parametrize("algorithm", ["md5", "sha256"])
def test_a_download_is_cached_and_a_damaged_copy_replaced(algorithm):
    checksum = f"{algorithm}:{hashlib.new(algorithm, b'weights').hexdigest()}"
    with serving(b"weights") as url:
        download(url, checksum).write_bytes(b"damaged")
        path = download(url, checksum)
    assert download(url, checksum) == download(url, None) == path
    assert (path.name, path.read_bytes()) == ("a+b.zip", b"weights")


@pytest.mark.parametrize(
    ("fault", "checksum", "message"),
    [({"status": 404}, None, "404"), ({"length": 99}, None, "cut short"), ({}, "md5:00", "checksum")],
)
def test_a_failed_download_leaves_nothing(cache, fault, checksum, message):
    with serving(b"weights", **fault) as url, pytest.raises(FoglineError, match=message):
        download(url, checksum)
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_monodepth2_from_a_folder_and_from_its_download(monodepth2_folder, tmp_path, monkeypatch, capsys):
    depth = open_estimator(str(monodepth2_folder), None, device="cpu")(PHOTO, IMAGE, None)
    assert isinstance(depth, RelativeDepth)
    assert depth.values.shape == (50, 90)
    assert 0.1 < depth.values.min() < depth.values.max() < 100
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        for file in monodepth2_folder.iterdir():
            archive.write(file, file.name)
    body = (tmp_path / "model.zip").read_bytes()
    capsys.readouterr()
    with serving(body) as url:
        monkeypatch.setattr(monodepth2, "URL", url)
        monkeypatch.setattr(monodepth2, "CHECKSUM", f"md5:{hashlib.md5(body).hexdigest()}")
        downloaded = open_estimator("monodepth2", None, device="cpu")
    assert "non-commercial" in capsys.readouterr().err.splitlines()[0]
    assert np.array_equal(downloaded(PHOTO, IMAGE, None).values, depth.values)


def test_monodepth2_refuses_code_and_weights_that_do_not_fit(monodepth2_folder, tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "encoder.pth").symlink_to(monodepth2_folder / "encoder.pth")
    for content, message in (Code(), "plain weights"), ({"decoder.0.conv.conv.bias": torch.ones(3)}, "do not fit"):
        torch.save(content, tmp_path / "depth.pth")
        with pytest.raises(FoglineError, match=message):
            open_estimator(str(tmp_path), None)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("output", "kind"), [("relative", Disparity), ("metric", Metres)])
def test_a_hub_model_gives_the_kind_in_its_config(tmp_path, output, kind):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    backbone = transformers.Dinov2Config(
        hidden_size=8,
        num_hidden_layers=4,
        num_attention_heads=1,
        image_size=56,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=8,
        neck_hidden_sizes=[4] * 4,
        fusion_hidden_size=4,
        head_hidden_size=4,
        depth_estimation_type=output,
        max_depth=80 if kind is Metres else 1,
    )
    transformers.DepthAnythingForDepthEstimation(config).save_pretrained(tmp_path)
    size = {"height": 56, "width": 56}
    transformers.DPTImageProcessor(size=size, keep_aspect_ratio=True, ensure_multiple_of=14).save_pretrained(tmp_path)

    depth = open_estimator(str(tmp_path), None, metric=kind is Metres, device="cpu")(PHOTO, IMAGE, None)
    assert (type(depth), depth.values.shape, depth.values.dtype) == (kind, (50, 90), np.float32)
    if kind is Metres:
        assert depth.values.mean() == pytest.approx(40, abs=1)  # an untrained sigmoid, times max_depth
    (tmp_path / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(FoglineError, match="could not be loaded"):
        open_estimator(str(tmp_path), None)
