import io
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from bovw import BovwError, UnreadableImageError, read_image
from bovw.io import decode
from bovw.io.identity import fingerprint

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


def tiff_bytes(pixels, **options):
    tifffile.imwrite(buffer := io.BytesIO(), pixels, **options)
    return buffer.getvalue()


def saved(image, image_format, **options):
    image.save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


def netpbm(pixels, is_text=False, top=65535):
    magic = 2 + (pixels.ndim == 3) + 3 * (not is_text)
    body = (
        " ".join(map(str, pixels.ravel())).encode() if is_text else pixels.astype(">u2").tobytes()
    )
    return b"P%d\n# a remark\n%d %d\n%d\n" % (magic, *pixels.shape[1::-1], top) + body


TWELVE_BIT_ENCODERS = {
    "netpbm": netpbm,
    "netpbm as text": lambda pixels: netpbm(pixels, True),
    "netpbm that says so": lambda pixels: netpbm(pixels, top=4095),
    "jp2": lambda pixels: imagecodecs.jpeg2k_encode(pixels, level=0),
    "j2k": lambda pixels: imagecodecs.jpeg2k_encode(pixels, level=0, codecformat="j2k"),
    "jpeg": lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=12),
    "png": imagecodecs.png_encode,
}


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("encoder", TWELVE_BIT_ENCODERS)
def test_twelve_bits_show_the_picture(photo, grey, encoder):
    pixels = photo[..., 1] if grey else photo
    content = TWELVE_BIT_ENCODERS[encoder](np.rint(pixels / 255 * 4095).astype(np.uint16))
    assert difference(content, pixels) == 0
    with pytest.raises(UnreadableImageError):
        read_image(content[: len(content) // 2])


@pytest.mark.parametrize("compression", ["jpeg2000", "webp", "lerc", "jpegxl", "zstd", "png"])
def test_newer_compressions_inside_tiff(photo, compression):
    assert difference(tiff_bytes(photo, compression=compression), photo) < 1


@pytest.mark.parametrize("dtype", ["i1", "i2", "f4"])
def test_signed_values_keep_their_order(dtype):
    ramp = np.tile(np.arange(256), (8, 1))
    assert difference(tiff_bytes((ramp - 128).astype(dtype)), ramp) == 0


@pytest.mark.parametrize(("dtype", "top"), [("u1", 255), ("u2", 65535), ("f4", 1)])
@pytest.mark.parametrize("kind", ["assocalpha", "unassalpha"])
def test_alpha_is_applied_once(photo, dtype, top, kind):
    alpha = np.broadcast_to(np.linspace(0.2, 1, photo.shape[1]), photo.shape[:2])[..., None]
    stored = np.dstack([photo / 255 * (alpha if kind == "assocalpha" else 1), alpha]) * top
    stored = (stored if top == 1 else np.rint(stored)).astype(dtype)
    content = tiff_bytes(stored, photometric="rgb", extrasamples=[kind])
    assert difference(content, photo * alpha + 255 * (1 - alpha)) < 1


@pytest.mark.parametrize("image_format", ["png", "webp"])
@pytest.mark.parametrize("exif", [b"garbage!!", b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\0\x09"])
def test_malformed_exif_harms_no_pixel(photo, image_format, exif):
    content = saved(Image.fromarray(photo), image_format, exif=b"Exif\0\0" + exif, lossless=True)
    assert difference(content, photo) == 0


def test_large_or_broken_text_in_a_png_harms_no_pixel(photo):
    text, exif = PngImagePlugin.PngInfo(), Image.Exif()
    text.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    exif[0x0112] = 6
    content = saved(Image.fromarray(np.rot90(photo)), "png", pnginfo=text, exif=exif)
    assert difference(content, photo) == 0
    assert difference(content[:33] + b"\0\0\0\3tEXta\0bCRC?" + content[33:], photo) == 0


def test_an_unsupported_file_says_what_it_is(photo):
    for content, kind in (
        (imagecodecs.jpegxl_encode(photo), "JPEG XL"),
        (b"%PDF-1.7\n", "a PDF"),
        (tiff_bytes(photo[..., 0].astype("c8")), "complex64"),
    ):
        with pytest.raises(UnreadableImageError, match=f"{kind}.* not supported"):
            read_image(content)


class Stream:
    """As the body of a request: it can be read once, and do nothing else."""

    def __init__(self, content):
        self.read = io.BytesIO(content).read


@pytest.mark.parametrize("name", ["turned.jpg", "turned.tif", "deep.png", "stack.tif"])
@pytest.mark.parametrize("max_side", [None, 50])
def test_every_form_of_an_image_gives_what_its_path_gives(photo, tmp_path, name, max_side):
    path, exif, deep = tmp_path / name, Image.Exif(), photo.astype(np.uint16) * 16
    exif[0x0112] = 6
    if name == "deep.png":
        path.write_bytes(imagecodecs.png_encode(deep))
    elif name == "stack.tif":
        tifffile.imwrite(path, deep.transpose(2, 0, 1), imagej=True)
    else:
        Image.fromarray(photo).save(path, exif=exif)
    expected, content = read_image(path, max_side), path.read_bytes()
    with path.open("rb") as file, Image.open(path) as opened, Image.open(path) as loaded:
        file.seek(7)
        loaded.load()
        forms = [content, bytearray(content), file, Stream(content), opened]
        for form in forms * 2 + ([] if max_side else [loaded]):
            np.testing.assert_array_equal(read_image(form, max_side), expected)
        with ThreadPoolExecutor(4) as pool:
            for each in pool.map(lambda form: read_image(form, max_side), [file, opened] * 4):
                np.testing.assert_array_equal(each, expected)
        assert file.tell() == 7
        assert (opened.tobytes(), opened.getexif()) == (loaded.tobytes(), loaded.getexif())
    assert fingerprint(content) == fingerprint(path)


def test_a_pillow_image_keeps_its_edits_and_its_frame(photo, tmp_path):
    pages = np.stack([photo, 255 - photo]).astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "a.tif", pages, photometric="rgb")
    with Image.open(tmp_path / "a.tif") as image:
        image.seek(1)
        assert difference(image, 255 - photo) == 0
    with Image.open(tmp_path / "a.tif") as image:
        image.paste("red", (0, 0, 5, 5))
        assert read_image(image)[0, 0].tolist() == [255, 0, 0]
    assert difference(Image.open(io.BytesIO(saved(Image.fromarray(photo), "tga"))), photo) == 0


def test_an_open_file_is_named_when_it_fails(tmp_path):
    (path := tmp_path / "notes.jpg").write_text("no picture")
    for mode, cause in ("rb", "not an image"), ("r", "open as text"):
        with path.open(mode) as file, pytest.raises(BovwError, match=rf"notes\.jpg.*{cause}"):
            read_image(file)
