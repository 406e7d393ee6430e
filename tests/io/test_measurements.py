"""The images of microscopes and maps: their channels, and their scale."""

import io

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import bovw
from bovw import BovwWarning, ColorSegmenter, RegionSegmenter, UnreadableImageError, read_image
from bovw.io import reader
from bovw.io.images import load_picture
from bovw.io.reader import ImageReader

NAMES = ["DAPI", "GFP", "RFP", "Cy5", "phase"]
GDAL_NAMES = "".join(f'<Item sample="0" role="description">{name}</Item>' for name in NAMES)


def tiff(pixels, **options):
    tifffile.imwrite(buffer := io.BytesIO(), pixels, **options)
    return buffer.getvalue()


def deepened(pixels):
    return np.rint(pixels / 255 * 4095).astype(np.uint16)


def hyperstack(planes):
    """Two times and three depths, of which the first time's middle one is in focus."""
    return np.array([[planes // 2, planes, planes // 3], [planes[::-1]] * 3])


LAYOUTS = {
    "imagej": lambda planes: tiff(
        hyperstack(planes), imagej=True, metadata={"axes": "TZCYX", "Labels": NAMES * 6}
    ),
    "imagej, one page listed": lambda planes: tiff(
        hyperstack(planes), imagej=True, truncate=True, byteorder=">"
    ),
    "ome": lambda planes: tiff(
        hyperstack(planes).transpose(2, 0, 1, 3, 4),
        ome=True,
        photometric="minisblack",
        compression="zlib",
        metadata={"axes": "CTZYX", "Channel": {"Name": NAMES}},
    ),
    "gdal": lambda planes: tiff(
        planes,
        photometric="minisblack",
        planarconfig="separate",
        extratags=[(42112, "s", 0, GDAL_NAMES)],
        metadata=None,
    ),
    "rgb and more": lambda planes: tiff(
        np.dstack(planes), photometric="rgb", planarconfig="contig", extrasamples=[0, 0]
    ),
    "array": np.dstack,
    "saved array": lambda planes: tiff(np.dstack(planes)),
}


@pytest.fixture
def planes(rng):
    return rng.integers(0, 256, (5, 20, 30), np.uint8)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_deep", [False, True])
def test_every_channel_is_read(planes, layout, is_deep):
    image = LAYOUTS[layout](deepened(planes) if is_deep else planes)
    np.testing.assert_array_equal(load_picture(image).bands, np.dstack(planes))
    np.testing.assert_array_equal(
        read_image(image, channels=[4, 0, 2]), np.dstack(planes[[4, 0, 2]])
    )
    assert load_picture(image, 15).bands.shape == (10, 15, 5)


@pytest.mark.parametrize("layout", ["imagej", "ome", "gdal"])
def test_channels_are_chosen_by_name(planes, layout):
    image = LAYOUTS[layout](planes)
    np.testing.assert_array_equal(read_image(image, channels="cy5")[..., 0], planes[3])
    with pytest.raises(UnreadableImageError, match="no channel 5; choose from 0 DAPI, 1 GFP"):
        read_image(image, channels=5)


@pytest.mark.parametrize("count", [2, 5, 9])
def test_every_channel_shows_in_the_composite(count):
    one_each = np.tile(np.eye(count, dtype=np.uint8) * 200, (count, 1, 1))
    image = tiff(one_each, photometric="minisblack", planarconfig="contig")
    assert (read_image(image).max(axis=2) >= 40).all()


def test_hundreds_of_bands_make_a_composite():
    cube = tiff(
        np.full((224, 4, 5), 90, np.uint8), photometric="minisblack", planarconfig="separate"
    )
    assert (read_image(cube) == 90).all()


def test_a_fourth_band_that_is_called_alpha_counts(planes):
    image = tiff(np.dstack(planes[:4] // 2), photometric="rgb", extrasamples=["unassalpha"])
    np.testing.assert_array_equal(load_picture(image).bands, np.dstack(planes[:4] // 2))


def test_plain_pages_are_channels_only_when_chosen(planes):
    image = tiff(planes, metadata=None)
    np.testing.assert_array_equal(load_picture(image).pixels, planes[0])
    np.testing.assert_array_equal(read_image(image, channels=3)[..., 0], planes[3])


def test_a_thumbnail_is_not_the_image(planes):
    with tifffile.TiffWriter(buffer := io.BytesIO()) as writer:
        writer.write(planes[0, ::4, ::4], subfiletype=1, metadata=None)
        writer.write(planes[0], metadata=None)
    np.testing.assert_array_equal(load_picture(buffer).pixels, planes[0])


@pytest.mark.parametrize("layout", ["imagej", "imagej, one page listed", "ome"])
def test_a_stack_cut_short_is_unreadable_and_a_page_of_one_is_not(planes, layout):
    large = deepened(planes).repeat(4, axis=1).repeat(4, axis=2)
    content = LAYOUTS[layout](large)
    with pytest.raises(UnreadableImageError, match="cut short"):
        read_image(content[: len(content) // 2])
    with tifffile.TiffFile(io.BytesIO(content)) as stack:
        page = tiff(large[0], description=stack.pages.first.description, metadata=None)
    np.testing.assert_array_equal(load_picture(page).pixels[::4, ::4], planes[0])


@pytest.mark.parametrize(
    ("dtype", "stuck"), [("u2", 65535), ("u2", 5000), ("f4", 1e6), ("i2", -7000)]
)
@pytest.mark.parametrize("place", [np.s_[5, 5], np.s_[0, :2], np.s_[::40, ::40], np.s_[:, 9]])
def test_stuck_pixels_do_not_set_the_scale(photo, dtype, stuck, place):
    frame, expected = deepened(photo[..., 1]).astype(dtype), photo[..., 1].copy()
    frame[place], expected[place] = stuck, 255 * (stuck > 0)
    np.testing.assert_array_equal(load_picture(frame).pixels, expected)


@pytest.mark.parametrize("sigma", [0.7, 2])
def test_a_few_stars_keep_their_brightness(rng, sigma):
    y, x = np.ogrid[:300, :300]
    sky = rng.normal(200, 5, (300, 300))
    for at, peak in (50, 8000), (150, 20000), (250, 50000):
        sky += peak * np.exp(-((y - at) ** 2 + (x - at) ** 2) / (2 * sigma**2))
    shown = load_picture(sky.astype(np.uint16)).pixels
    np.testing.assert_allclose(shown.diagonal()[[0, 50, 150, 250]], [1, 32, 79, 195], atol=1)


@pytest.mark.parametrize(
    ("dtype", "value", "tag"),
    [
        ("f4", np.nan, None),
        ("f4", -9999, None),
        ("i2", -32768, None),
        ("f4", -3.4028235e38, "-3.4028234663852886e+38"),
        ("u2", 50000, "50000"),
    ],
)
def test_no_data_is_left_out(photo, dtype, value, tag, caplog):
    tile, expected = deepened(photo[..., 1]).astype(dtype), photo[..., 1].copy()
    tile[:, :90], expected[:, :90] = value, 0
    image = tiff(tile, extratags=[(42113, "s", 0, tag)] if tag else [])
    np.testing.assert_array_equal(load_picture(image).pixels, expected)
    labels = ColorSegmenter(2).fit_predict(image)
    assert (labels[:, :90] == -1).all()
    assert (labels[:, 90:] >= 0).all()
    assert not caplog.records


def test_a_usual_fill_value_among_its_neighbours_is_data():
    depths = np.arange(-10500, -9500, dtype=np.int16).reshape(25, 40)
    assert load_picture(depths).alpha is None


def test_a_saturated_area_does_not_set_the_scale(photo):
    frame = deepened(photo[..., 1])
    frame[:50] = 65535
    fitted = ImageReader().fit([frame, np.full_like(frame, 65535)])
    np.testing.assert_array_equal(fitted.read(frame).pixels[50:], photo[50:, :, 1])


@given(st.integers(0, 999), st.sampled_from(["u2", "i4", "f4"]), st.sampled_from([1, 3, 5]))
def test_one_value_gives_one_byte(seed, dtype, count):
    rng = np.random.default_rng(seed)
    frames = [rng.integers(0, top, (8, 8, count)) for top in rng.integers(300, 30000, 4)]
    for frame in frames:
        frame[0, 0] = 290
    frames = [frame.astype(dtype) for frame in frames]
    fitted = ImageReader().fit(frames[:3])
    later = np.minimum(frames[3], frames[0])
    corners = {fitted.read(frame).rgb[0, 0].tobytes() for frame in [*frames[:3], later]}
    assert len(corners) == 1
    assert max(fitted.read(frame).rgb.max() for frame in frames[:3]) > 64


def test_each_band_has_its_scale_and_is_known_by_its_name(planes):
    def stack(order):
        values = (planes[:2].astype(np.uint16) * np.uint16([1, 257])[:, None, None])[order]
        return tiff(values, imagej=True, metadata={"Labels": [NAMES[i] for i in order]})

    images = [stack([0, 1]), stack([1, 0])]
    fitted = ImageReader().fit(images)
    for image in images:
        np.testing.assert_array_equal(fitted.read(image).bands, np.dstack(planes[:2]))


def test_images_of_other_kinds(photo, planes, tmp_path):
    grey = photo[..., 1]
    mixed = [grey, deepened(grey), grey / 255, deepened(grey).astype(np.float32)]
    for images in mixed, mixed[:1], mixed[1:2], mixed[2:3]:
        fitted = ImageReader().fit([*images, tmp_path / "gone.tif", bovw.Features(planes[0])])
        for image in mixed[:3]:
            np.testing.assert_array_equal(fitted.read(image).pixels, grey)
    assert fitted.read(np.dstack(planes)).bands is None

    Image.fromarray(grey).save(tmp_path / "odd.png")
    fitted = ImageReader().fit([tmp_path / "odd.png", np.dstack(planes), np.dstack(planes)])
    with pytest.raises(UnreadableImageError, match=r"odd\.png.* 5 channels, and it has 1"):
        fitted.read(tmp_path / "odd.png")
    with pytest.warns(BovwWarning, match="far outside"):
        ImageReader().fit([deepened(grey)]).read(grey * np.uint16(257))


def test_colour_is_seen_in_one_class_and_not_in_grey_saved_as_rgb(photo, rng):
    def jpeg(pixels):
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(buffer := io.BytesIO(), "jpeg")
        return buffer.getvalue()

    grey = photo[::3, ::3, [1, 1, 1]].astype(float)
    plain, tinted = jpeg(grey + rng.integers(-1, 2, grey.shape)), jpeg(grey * [1.05, 1, 0.95])
    assert not ImageReader().fit([plain] * 300).has_color_
    assert ImageReader().fit([plain] * 900 + [tinted] * 50 + [plain] * 900).has_color_


def test_grey_files_of_eight_bits_are_not_decoded(photo, monkeypatch):
    Image.fromarray(photo[..., 0]).save(buffer := io.BytesIO(), "png")
    monkeypatch.setattr(reader, "load_raster", None)
    fitted = ImageReader().fit([buffer, tiff(photo[..., 0])])
    assert (fitted.n_bands_, fitted.has_color_, fitted.scale_) == (0, False, None)


def test_models_of_format_1_read_the_first_page_by_its_own_extremes(planes):
    stack = deepened(planes)
    stack[0, 5, 5] = 65535
    (old := ImageReader().fit([])).first_page_ = True
    picture = old.read(tiff(stack, imagej=True))
    assert picture.bands is None
    np.testing.assert_array_equal(picture.pixels, np.rint(stack[0] / 257))


def test_a_saved_palette_keeps_its_scale(tmp_path):
    frames = [np.uint16([[200, 900, top]]).repeat(9, 0).repeat(9, 1) for top in (900, 3800)]
    bovw.save(ColorSegmenter(3).fit(frames), tmp_path / "a.bovw")
    palette = bovw.load(tmp_path / "a.bovw")
    assert [palette.predict(frame)[0, ::9].tolist() for frame in frames] == [[1, 0, 0], [1, 0, 2]]


@pytest.mark.parametrize("position", [0, 0.1])
def test_colours_differ_by_any_band(tmp_path, position):
    # The second and third stripes even have one composite.
    stripes = np.uint8(
        [[[0, 0, 0, 0, 0], [0, 0, 0, 200, 0], [200, 0, 0, 0, 200], [0, 0, 0, 0, 90]]]
    )
    image = stripes.repeat(8, axis=0).repeat([5, 4, 3, 2], axis=1)
    bovw.save(ColorSegmenter(4, position=position).fit([image]), tmp_path / "a.bovw")
    assert bovw.load(tmp_path / "a.bovw").segment(image).areas.tolist() == [40, 32, 24, 16]
    assert ColorSegmenter(4, channels=3).fit_segment(image).areas.tolist() == [80, 32]


def test_regions_follow_the_chosen_channels():
    image = np.zeros((60, 60, 5), np.uint8)
    image[:20, :, 0] = image[:, :20, 4] = 200
    for channel in 0, 4:
        labels = RegionSegmenter(2, channels=channel).fit_predict(image)
        assert np.mean(labels == (image[..., channel] > 0)) > 0.99


def test_a_segmentation_shows_as_its_picture(photo):
    result = ColorSegmenter(3).fit_segment(photo)
    np.testing.assert_array_equal(read_image(result._repr_png_()), result.palette[result.labels])
