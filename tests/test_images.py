import io
import random
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from PIL import ImageOps

from fogline.errors import FoglineError
from fogline.images import WorkingSize, decode_image, find_images, image_size, read_image, write_image

PIXELS = np.random.default_rng(0).integers(0, 256, (10, 25, 3), np.uint8)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a{suffix}", PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(PIXELS).save(path, exif=exif)
    with PIL.Image.open(path) as picture:
        expected = np.asarray(ImageOps.exif_transpose(picture))
    assert image_size(path) == ((10, 25) if orientation > 4 else (25, 10))
    assert np.array_equal(read_image(path), expected)
    assert np.array_equal(decode_image(path.read_bytes()), expected)


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("L", 90, ".jpg", (90, 90, 90)),
        ("LA", (90, 0), ".png", (90, 90, 90)),
        ("1", 1, ".png", (255, 255, 255)),
        ("P", (10, 20, 30), ".png", (10, 20, 30)),
        ("RGBA", (10, 20, 30, 128), ".png", (10, 20, 30)),
        ("CMYK", (0, 255, 255, 0), ".jpg", (255, 0, 0)),
        ("I;16", 90 * 257, ".png", (90, 90, 90)),
        ("I;16", 90 * 257, ".tif", (90, 90, 90)),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, mode, colour, suffix, expected):
    PIL.Image.new(mode, (1, 1), colour).save(tmp_path / f"a{suffix}")
    image = read_image(tmp_path / f"a{suffix}")
    assert (image.dtype, image.tolist(), image.flags.writeable) == (np.uint8, [[list(expected)]], True)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bit_colour(tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"a{suffix}"), PIXELS[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(read_image(tmp_path / f"a{suffix}"), PIXELS)


def test_writing(tmp_path):
    path = tmp_path / "été 霧" / "a b.PNG"
    write_image(path, PIXELS)
    assert np.array_equal(read_image(path), PIXELS)
    for bad in (tmp_path / "a.txt", path / "b.png"):
        with pytest.raises(FoglineError, match=bad.name):
            write_image(bad, PIXELS)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_cut_off_file_is_refused_and_appended_data_is_not(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_image(path, np.tile(PIXELS, (8, 8, 1)))
    data = path.read_bytes()
    path.write_bytes(data + b"a camera's own notes")
    assert image_size(path, check_end=True) == (200, 80)
    path.write_bytes(data[: len(data) // 2])
    for read in (read_image, lambda path: image_size(path, check_end=True)):
        with pytest.raises(FoglineError, match="cut off"):
            read(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 12_000, 100_000])
def test_a_bomb_is_refused_by_its_header(side):
    data = bytearray(cv2.imencode(".png", PIXELS)[1].tobytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(FoglineError, match="over the limit"):
        decode_image(bytes(data))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP"])
def test_damage_gives_an_image_or_our_error(kind):
    file, rng, refused = io.BytesIO(), random.Random(0), 0
    PIL.Image.fromarray(PIXELS).save(file, kind)
    for _ in range(40):
        data = bytearray(file.getvalue())
        data[rng.randrange(200)] = rng.randrange(256)
        try:
            assert decode_image(bytes(data[: rng.choice([100, None])])).shape[2] == 3
        except FoglineError:
            refused += 1
    assert 0 < refused < 40


def test_finding_images(tmp_path):
    names = ["b.JPG", "a/z.webp", "a/._z.webp", ".cache/c.png", "__MACOSX/d.jpg", "Thumbs.db", "notes.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / "a/z.webp", tmp_path / "b.JPG"]


def test_working_size():
    assert [WorkingSize(256, 640).of(*size) for size in ((1242, 375), (100, 100), (5000, 1))] == [
        (640, 193),
        (256, 256),
        (640, 1),
    ]
