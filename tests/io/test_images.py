import io
import struct
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from bovw import BovwError, UnreadableImageError, read_image
from bovw.io import decode

pillow_heif.register_heif_opener()


def difference(path, expected):
    pixels = read_image(path)
    assert (pixels.dtype, pixels.shape) == (np.uint8, (*expected.shape[:2], 3))
    return np.abs(pixels.astype(int) - np.atleast_3d(expected)).mean()


@pytest.mark.parametrize(
    "suffix", ["jpg", "png", "webp", "avif", "heic", "tif", "bmp", "gif", "ppm"]
)
def test_formats_are_known_by_their_content(photo, tmp_path, suffix):
    Image.fromarray(photo).save(tmp_path / f"a.{suffix}", quality=92)
    assert difference((tmp_path / f"a.{suffix}").rename(tmp_path / "été.jpeg"), photo) < 5


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "mode"), [("jpg", "RGB"), ("png", "RGBA"), ("tif", "L")])
def test_images_come_upright(photo, tmp_path, orientation, suffix, mode):
    stored = Image.fromarray(photo).convert(mode)
    stored.getexif()[0x0112] = orientation
    path, options = tmp_path / f"a.{suffix}", {"quality": 95} if suffix == "jpg" else {}
    stored.save(path, exif=stored.getexif(), **options)
    upright = np.asarray(ImageOps.exif_transpose(stored).convert("RGB"))
    assert difference(path, upright) < 4
    assert read_image(path, 60).shape[:2] == (upright.shape[0] // 4, upright.shape[1] // 4)


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize(("white", "dtype"), [(65535, "u2"), (4095, "u2"), (1, "f4"), (255, "f8")])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_deep_tiffs_show_the_picture(photo, tmp_path, grey, white, dtype, compression):
    pixels = photo[..., 1] if grey else photo
    deep = pixels / 255 * white
    deep = (deep if white == 1 else np.rint(deep)).astype(dtype)
    tifffile.imwrite(
        tmp_path / "a.tif", deep, photometric=None if grey else "rgb", compression=compression
    )
    assert difference(tmp_path / "a.tif", pixels) == difference(deep, pixels) == 0


def test_deep_tiffs_in_planes_and_on_their_side(photo, tmp_path):
    planes = np.rot90(photo).transpose(2, 0, 1).astype(np.uint16) * 257
    options = {"photometric": "rgb", "planarconfig": "separate", "extratags": [(274, "H", 1, 6)]}
    tifffile.imwrite(tmp_path / "a.tif", planes, **options)
    assert difference(tmp_path / "a.tif", photo) == 0


def test_twelve_bits_in_a_colour_png(photo, tmp_path):
    deep = np.rint(photo / 255 * 4095).astype(np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    assert difference(tmp_path / "a.png", photo) == 0


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.2, 0.6], [51, 153]),
        ([100, 200], [100, 200]),
        ([30000, 30100, 30500], [0, 51, 255]),
        ([-1000, 0, 4000], [0, 51, 255]),
        ([np.nan, 0.0, 1.0, np.inf], [0, 0, 255, 0]),
        ([0.6, 0.6], [153, 153]),
    ],
)
def test_the_depth_rule(values, expected):
    assert read_image(np.array([values]))[0, :, 0].tolist() == expected


@pytest.mark.parametrize("max_side", [None, 100])
@pytest.mark.parametrize("depth", [np.uint8(1), np.uint16(257)])
def test_hidden_pixels_change_nothing(photo, tmp_path, rng, max_side, depth):
    read = []
    for _ in range(2):
        rgba = np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)])
        rgba[:, :50] = rng.integers(0, 256, rgba[:, :50].shape) * [1, 1, 1, 0]
        (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(rgba * depth))
        read.append(read_image(tmp_path / "a.png", max_side))
    np.testing.assert_array_equal(*read)
    assert (read[0][:, :15] == 255).all()


def test_a_colour_profile_is_applied(photo, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "BGR ".encode("utf-16-be"))
    Image.fromarray(photo[..., ::-1]).save(tmp_path / "a.png", icc_profile=swapped)
    assert difference(tmp_path / "a.png", photo) < 1


def test_cmyk(photo, tmp_path):
    Image.fromarray(photo).convert("CMYK").save(tmp_path / "a.jpg", quality=95)
    assert difference(tmp_path / "a.jpg", photo) < 4


@pytest.mark.parametrize("image_format", ["jpeg", "png", "tiff", "webp"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5])
@pytest.mark.parametrize("max_side", [None, 30])
def test_a_file_cut_short_is_unreadable_by_name(photo, tmp_path, image_format, share, max_side):
    Image.fromarray(photo).save(buffer := io.BytesIO(), image_format)
    (tmp_path / "cut.jpg").write_bytes(buffer.getvalue()[: int(buffer.tell() * share)])
    with pytest.raises(UnreadableImageError, match=r"cut\.jpg"):
        read_image(tmp_path / "cut.jpg", max_side)


def test_heic_without_its_extra_names_the_extra(photo, tmp_path, monkeypatch):
    Image.fromarray(photo).save(tmp_path / "a.heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    decode._heif_format.cache_clear()
    with pytest.raises(UnreadableImageError, match="'heic' extra"):
        read_image(tmp_path / "a.heic")


def test_200_megapixels_are_read_and_pillows_limit_is_left_alone(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "a.jpg")
    limit = Image.MAX_IMAGE_PIXELS
    assert read_image(tmp_path / "a.jpg", 512).shape == (384, 512, 3)
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("side", [18_000, 60_000])
def test_a_header_past_the_limit_is_refused(tmp_path, side):
    Image.new("L", (8, 8)).save(buffer := io.BytesIO(), "jpeg")
    content = bytearray(buffer.getvalue())
    struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(UnreadableImageError, match="over 300 megapixels"):
        read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize("shape", [(5,), (4, 4, 7), (0, 4), (2, 4, 4, 3)])
def test_an_array_that_is_no_image_is_refused(shape):
    with pytest.raises(BovwError, match="an image is"):
        read_image(np.zeros(shape, np.uint8))
