"""Copies of photos, and other photos that look like copies: a collection with a known answer."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

type Edit = Callable[[Image.Image, np.random.Generator], Image.Image]

_FILTERS = Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR


def _resized(low: float, high: float) -> Edit:
    def edit(image: Image.Image, rng: np.random.Generator) -> Image.Image:
        size = np.rint(np.multiply(image.size, rng.uniform(low, high))).astype(int)
        return image.resize(size.tolist(), _FILTERS[rng.integers(3)])

    return edit


def _compressed(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    image.save(buffer := io.BytesIO(), "JPEG", quality=int(rng.integers(25, 60)))
    return Image.open(buffer)


def _cropped(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    size = np.multiply(image.size, rng.uniform(0.5, 0.95, 2))
    corner = rng.uniform(0, image.size - size)
    return image.crop(np.rint([*corner, *(corner + size)]).tolist())


def _turned(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    fill = ("black", "white")[rng.integers(2)]
    return image.rotate(rng.uniform(2, 358), _FILTERS[1], bool(rng.integers(2)), fillcolor=fill)


def _screenshot(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    image = _resized(0.7, 1)(image, rng)
    screen = Image.new(
        "RGB", (image.width + 60, image.height + 330), ("white", "#15181c")[rng.integers(2)]
    )
    screen.paste(image, (30, 130))
    for top, text in (
        (12, "9:41      LTE  82%"),
        (80, "Shared album"),
        (image.height + 160, "12 likes"),
    ):
        ImageDraw.Draw(screen).text((30, top), text, "grey", ImageFont.load_default(24))
    return screen


def _watermarked(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    font = ImageFont.load_default(image.width * rng.uniform(0.05, 0.14))
    place = rng.uniform(0.03, (0.3, 0.8)) * image.size
    ink = 255, 255, 255, int(rng.choice([90, 150, 255]))
    ImageDraw.Draw(image := image.copy(), "RGBA").text(tuple(place), "© Preview", ink, font)
    return image


def _enhanced(kind: type, *factors: float) -> Edit:
    return lambda image, rng: kind(image).enhance(rng.choice(factors))


# Each makes a poorer file, unless it is in EQUAL.
EDITS: dict[str, Edit] = {
    "recompressed": _compressed,
    "reduced": _resized(0.25, 0.8),
    "enlarged": _resized(1.3, 2.5),
    "cropped": _cropped,
    "turned": _turned,
    "quarter turn": lambda image, _: image.rotate(90, expand=True),
    "mirrored": lambda image, _: ImageOps.mirror(image),
    "framed": lambda image, rng: ImageOps.expand(image, int(rng.integers(8, 60)), "white"),
    "screenshot": _screenshot,
    "brightness": _enhanced(ImageEnhance.Brightness, 0.7, 1.3, 1.5),
    "contrast": _enhanced(ImageEnhance.Contrast, 0.7, 1.4),
    "saturation": _enhanced(ImageEnhance.Color, 0.5, 1.5),
    "grey": lambda image, _: image.convert("L"),
    "watermarked": _watermarked,
    "cropped and reduced": lambda image, rng: _resized(0.5, 0.8)(_cropped(image, rng), rng),
}
EQUAL = {"quarter turn", "mirrored", "saturation"}


def look_alikes(
    photos: list[Image.Image], rng: np.random.Generator
) -> Iterator[tuple[str, Image.Image]]:
    """Bursts, bills, screenshots and products in colours. No two are copies."""
    for series, (scene, subject) in enumerate(zip(photos[:10], photos[10:], strict=False)):
        figure = subject.resize((int(rng.integers(12, 40)), int(rng.integers(25, 70))))
        for frame in range(3):
            shot = scene.copy()
            if frame or series % 2:
                shot.paste(figure, (120 + frame * int(rng.integers(3, 15)) + 9 * frame, 150))
            yield f"burst{series}-{frame}", shot
        hues = np.array(subject.convert("HSV"))
        for turn in (0, 50, 130):
            shifted, height, width = hues.copy(), *hues.shape[:2]
            part = shifted[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3]
            part[..., 0], part[..., 1] = turn, 170
            yield f"product{series}-{turn}", Image.fromarray(shifted, "HSV").convert("RGB")
    words = ["account", "period", "due", "rate", "total", "of", "the", "meter", "supply", "unit"]
    for series, (size, letters) in enumerate(
        [((1240, 1754), 22), ((2480, 3508), 36), ((1920, 1080), 15)]
    ):
        lines = [" ".join(rng.choice(words, 9)) for _ in range(16)]
        for amount in ("38.60", "33.60", "38.80", ""):
            page = Image.new("RGB", size, "white")
            page.paste(photos[20 + series].resize((9 * letters, 6 * letters)), (60, 40))
            text, font = (
                "\n".join([f"Amount due {amount}", *lines]),
                ImageFont.load_default(letters),
            )
            ImageDraw.Draw(page).multiline_text(
                (60, 9 * letters), text, "black", font, spacing=letters
            )
            yield f"page{series}-{amount}", page


def make_collection(data: Path, folder: Path, n_each: int, seed: int) -> dict[str, tuple[str, str]]:
    """Fill a folder. Returns each copy's name, with its edit and its original's name."""
    rng, truth = np.random.default_rng(seed), {}
    sources = [
        *data.glob("ukbench/*.jpg"),
        *data.glob("bsds500/images/val/*.jpg"),
        *data.glob("grabcut/[a-z]*.jpg"),
    ]
    for path in sources:
        (folder / path.name).write_bytes(path.read_bytes())
    weights = np.array([1 if "ukbench" in path.name else 5 for path in sorted(sources)])
    chosen = rng.choice(sorted(sources), n_each * len(EDITS), False, weights / weights.sum())
    for number, path in enumerate(chosen):
        name, edit = list(EDITS.items())[number % len(EDITS)]
        edit(Image.open(path).convert("RGB"), rng).save(
            folder / f"{number}.jpeg", quality=int(rng.integers(75, 96))
        )
        truth[f"{number}.jpeg"] = name, path.name
    others = rng.permutation(sorted(data.glob("bsds500/images/train/*.jpg")))[:23]
    for name, image in look_alikes([Image.open(path).convert("RGB") for path in others], rng):
        image.save(folder / f"{name}.jpg", quality=90)
    return truth
