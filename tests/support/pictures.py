"""Pictures to send, and those that a request holds."""

import io
import json
import re
from base64 import b64decode

from PIL import Image


def picture(colour="red", kind="PNG", size=(60, 40), mode="RGB", **options):
    Image.new(mode, size, colour).save(saved := io.BytesIO(), kind, **options)
    return saved.getvalue()


def scan(*colours):
    pages = [Image.new("RGB", (300, 400), "white") for _ in colours]
    for page, colour in zip(pages, colours, strict=True):
        page.paste(colour, (0, 0, 300, 200))
    pages[0].save(saved := io.BytesIO(), "PDF", save_all=True, append_images=pages[1:])
    return saved.getvalue()


def opened(data):
    return Image.open(io.BytesIO(b64decode(data)))


def colour_of(image):
    """Of its first corner."""
    names = {(1, 0, 0): "red", (0, 0, 1): "blue", (1, 1, 1): "white", (0, 0, 0): "black"}
    return names[tuple(round(value / 255) for value in image.getpixel((1, 1)))]


def colours(call):
    found = re.findall(r'(?:base64,|"data": ")([\w+/=]{60,})"', json.dumps(call.body))
    return [colour_of(opened(data)) for data in found]
