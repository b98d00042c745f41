"""Makes a PNG, JPEG or WebP file, or a page of a PDF, into a picture that every provider takes."""

import re
import threading
import warnings
from base64 import b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from io import BytesIO
from typing import TYPE_CHECKING

from council.rules.secrets import redact
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.requests import Picture

if TYPE_CHECKING:
    from PIL.Image import Image

# Together, what the strictest of the providers takes in one request.
MOST_PICTURES = 100
_MOST_CHARS = 18_000_000
_MOST_BYTES_EACH = 3_700_000
_LONGEST_SIDE = 2000
_PAGE_SIDE = 1600
_SIGNATURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)
_ONE_AT_A_TIME = threading.Lock()  # neither PDFium nor the warnings' filters are safe in threads


def is_picture(data: bytes) -> bool:
    return bool(_SIGNATURE.match(data))


def read_picture(data: bytes, name: str) -> tuple[Picture, list[str]]:
    """Also says what the picture lacks of the file. Its metadata, such as a place, is dropped."""
    from PIL import Image

    try:
        with _ONE_AT_A_TIME, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd metadata, and of a size that is reduced here
            opened = Image.open(BytesIO(data), formats=["PNG", "JPEG", "WEBP"])
            image, is_photo = _upright(opened), data.startswith(b"\xff")
            is_moving = not is_photo and getattr(opened, "is_animated", False)
            missing = ["every frame but the first"] * is_moving
            if max(image.size) > 3 * _LONGEST_SIDE:
                missing.append(f"its detail, from {image.width}×{image.height} pixels")
            return _encoded(image, name, is_photo=is_photo), missing
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        why = "it is damaged" if "BytesIO" in str(error) else one_line(str(error), 120).rstrip(".")
        message = f"{name} is a picture that cannot be read: {why}."
        raise CouncilError("BAD_INPUT", message, "Save it again as PNG or JPEG.") from None


def _upright(image: "Image") -> "Image":
    """Not Pillow's `exif_transpose`, which writes the other tags again and fails on an odd one."""
    from PIL.ExifTags import Base
    from PIL.Image import Transpose

    turns = {
        2: Transpose.FLIP_LEFT_RIGHT,
        3: Transpose.ROTATE_180,
        4: Transpose.FLIP_TOP_BOTTOM,
        5: Transpose.TRANSPOSE,
        6: Transpose.ROTATE_270,
        7: Transpose.TRANSVERSE,
        8: Transpose.ROTATE_90,
    }
    orientation = image.getexif().get(Base.Orientation)
    return image.transpose(turns[orientation]) if orientation in turns else image


def pdf_pages(data: bytes, name: str, numbers: Sequence[int]) -> dict[int, Picture]:
    """By number, those of these pages that can be drawn and are not blank."""
    import pypdfium2

    check_count(len(numbers), f"{name} has {len(numbers):,} pages with no text")
    pages = {}
    with _ONE_AT_A_TIME, suppress(pypdfium2.PdfiumError), pypdfium2.PdfDocument(data) as document:
        for number in numbers:
            page = document[number - 1]
            image = page.render(scale=_PAGE_SIDE / max(*page.get_size(), 1)).to_pil()
            if len({*image.convert("L").getextrema()}) > 1:
                pages[number] = _encoded(image, f"{name}, page {number}", is_photo=True)
    return pages


def check_count(count: int, what: str) -> None:
    if count > MOST_PICTURES:
        message = f"{what}, and a run takes {MOST_PICTURES} pictures."
        raise CouncilError("BAD_INPUT", message, "Send fewer. Material is never cut.")


def check_pictures(pictures: Iterable[Picture]) -> None:
    sizes = {picture.hash: len(picture.data) for picture in pictures}
    check_count(len(sizes), f"The material has over {MOST_PICTURES} pictures")
    if sum(sizes.values()) > _MOST_CHARS:
        message = f"The pictures are over {_MOST_CHARS * 3 / 4e6:g} MB, which no request holds."
        raise CouncilError("BAD_INPUT", message, "Send fewer or smaller ones.")


def _encoded(image: "Image", name: str, *, is_photo: bool) -> Picture:
    from PIL import Image

    if image.mode.startswith("I"):  # 16 bits, which a plain conversion would turn white
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("RGBA")
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    flat = Image.new("RGB", image.size, "white")  # providers differ on what shows through
    flat.paste(image, mask=image)
    for kind in ["JPEG"] if is_photo else ["PNG", "JPEG"]:
        flat.save(saved := BytesIO(), kind, quality=85)
        if saved.tell() <= _MOST_BYTES_EACH:
            break
    text = b64encode(saved.getvalue()).decode()
    return Picture(
        name=redact(name),
        hash=text_hash(text),
        media_type=f"image/{kind.lower()}",
        width=flat.width,
        height=flat.height,
        data=text,
    )
