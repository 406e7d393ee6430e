"""Writing pictures that can later be told from the user's own."""

from pathlib import Path

from PIL import Image, PngImagePlugin

from bovw.io.output import FileKind, replacing

_MARK = "Made by bovw"
PICTURE_FILE = FileKind("picture", rb"(\x89PNG|\xff\xd8).{0,100}" + _MARK.encode())


def write_picture(path: Path, image: Image.Image) -> None:
    """Write a PNG, or a JPEG if the name says so."""
    note = PngImagePlugin.PngInfo()
    note.add(b"tEXt", b"Comment\0" + _MARK.encode())
    with replacing(path, PICTURE_FILE) as temporary:
        if path.suffix == ".jpg":
            image.save(temporary, "JPEG", quality=90, comment=_MARK)
        else:
            image.save(temporary, "PNG", compress_level=1, pnginfo=note)
