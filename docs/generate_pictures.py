"""Draw the README's pictures: each is cut from a report of the demo."""

import base64
import io
import re
import tempfile
from pathlib import Path

from PIL import Image

from bovw.app.launch import prepare

FOLDER = Path(__file__).with_name("pictures")
HEIGHT, GAP = 200, 6

# A page of the demo, and which of its pictures go side by side.
PICTURES = {
    "search": ("search.html", [4]),
    "regions": ("regions.html", [20, 19]),
    "clusters": ("clusters/report.html", [0]),
    "words": ("words.html", [60, 100]),
}


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as demo:
        prepare("demo", flags={"output": Path(demo)}).perform()
        for name, (page, numbers) in PICTURES.items():
            encoded = re.findall(r'base64,([^"]+)', Path(demo, page).read_text("utf-8"))
            parts = [Image.open(io.BytesIO(base64.b64decode(encoded[n]))) for n in numbers]
            _side_by_side(parts).save(FOLDER / f"{name}.jpg", quality=85)


def _side_by_side(parts: list[Image.Image]) -> Image.Image:
    widths = [round(part.width * HEIGHT / part.height) for part in parts]
    strip, left = Image.new("RGB", (sum(widths) + GAP * (len(parts) - 1), HEIGHT), "white"), 0
    for part, width in zip(parts, widths, strict=True):
        strip.paste(
            part.convert("RGB").resize((width, HEIGHT), Image.Resampling.LANCZOS), (left, 0)
        )
        left += width + GAP
    return strip


if __name__ == "__main__":
    main()
