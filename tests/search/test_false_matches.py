"""A verified hit is a promise: what unrelated photos share is no match."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

import bovw

SIZE = 720, 540


def stamp(image, _, logo):
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(30)
    draw.rectangle((0, 495, 720, 540), "black")
    draw.text((12, 500), "BUSHCAM 04  21°C  2026-08-30 06:14:09", "white", font)


def corners(image, number, logo):
    stamp(image, number, logo)
    image.paste(logo.resize((110, 110)), (600, 10))


def moving_logo(image, number, logo):
    image.paste(logo.resize((120 + 9 * number,) * 2), (30 + 75 * number, 40 + 45 * number))


def tilted_logo(image, number, logo):
    turned = logo.resize((130, 130)).convert("RGBA").rotate(25 * number, Image.BICUBIC, True)
    image.paste(turned, (60 * number, 200), turned)


def border(image, _, logo):
    frame = logo.resize(SIZE)
    frame.paste(image.resize((560, 420)), (80, 60))
    image.paste(frame)


def caption(image, _, logo):
    text, font = "PROOF ONLY\nQuay Studios 2026", ImageFont.load_default(70)
    ImageDraw.Draw(image).text((60, 190), text, "white", font, stroke_width=4, stroke_fill="black")


def tiled_floor(image, number, logo):
    floor = np.tile(np.asarray(logo.resize((40, 40))), (30, 30, 1))
    image.paste(Image.fromarray(floor).rotate(4 * number).crop((200, 400, 920, 640)), (0, 300))


@pytest.mark.parametrize("extractor", [None, bovw.ORB()], ids=["sift", "orb"])
@pytest.mark.parametrize(
    "mark", [stamp, corners, moving_logo, tilted_logo, border, caption, tiled_floor]
)
def test_a_shared_mark_verifies_nothing_and_hides_nothing(photos, mark, extractor):
    logo, *images = (
        Image.open(path).convert("RGB").resize(SIZE) for path in photos[:5] + photos[6:]
    )
    shifted = ImageOps.fit(images[1].crop((90, 50, 720, 540)), SIZE)
    for number, image in enumerate([*images, shifted]):
        mark(image, number, logo)
    index = bovw.ImageIndex(extractor, random_state=0).fit(images[:3])
    assert [index.search(image).matched for image in images[3:]] == [False, False]
    assert [hit.position for hit in index.search(images[2]) if hit.verified] == [2]
    if extractor is None and mark is not tiled_floor:
        assert [hit.position for hit in index.search(shifted) if hit.verified] == [1]


def test_a_logo_is_found_when_it_is_what_is_asked_for(photos):
    logo, *images = (Image.open(path).convert("RGB").resize(SIZE) for path in photos[:4])
    moving_logo(images[1], 3, logo)
    hits = bovw.ImageIndex().fit(images).search(logo.resize((200, 200)))
    assert [hit.position for hit in hits if hit.verified] == [1]
