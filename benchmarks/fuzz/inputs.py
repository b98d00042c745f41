"""Files that people hand in: the team's file, transcripts, pictures, and texts that embed them."""

import json
import re
import zlib
from base64 import b64decode
from contextlib import nullcontext
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

from PIL import Image

from benchmarks.fuzz.target import JSON_MARKS, Target, mutated, mutated_values
from council.inputs.decoding import Decoder
from council.inputs.embedded import read_with_pictures
from council.inputs.files import read_document
from council.inputs.git import Version
from council.inputs.images import read_picture
from council.inputs.material import Upload
from council.inputs.pictures import count_pictures, without_picture_data
from council.inputs.reading import Reading
from council.inputs.team import read_settings
from council.rules.repository.globs import Globs
from council.schemas.errors import CouncilError
from council.schemas.requests import Options
from council.schemas.team import TEAM_FILE, TeamSettings

TEAM = """models = ["a/b", "c#high"]
chair = "a/b"
debate = true
exclude = ["*.lock", "docs/{a,b}/**"]
max_cost = 2.5
max_output_tokens = 4000
timeout = 10
fail_on = "rethink"

[[rules]]
text = "Keep it plain."
paths = ["src/[a-z]*.py"]
"""


def read_team(text):
    """What is accepted gives limits that a request takes, and globs that compile."""
    blobs = SimpleNamespace(read=lambda blob, limit: text.encode()[:limit])
    files = {TEAM_FILE: Version(TEAM_FILE, "100644", "0")}
    repository = SimpleNamespace(files_in=lambda *_: files, blobs=lambda: nullcontext(blobs))
    team = TeamSettings.model_validate(read_settings(repository, "base", TEAM_FILE))
    Options(max_cost=team.max_cost, timeout_seconds=(team.timeout or 1) * 60)
    for globs in (team.include, team.exclude, *(rule.paths for rule in team.rules)):
        Globs(globs, anywhere=True)
    return team.model_dump_json()


def said(role, content, **more):
    return {"type": role, "sessionId": "s", "message": {"content": content}, **more}


RECORDS = [
    said("user", "<system-reminder>x</system-reminder>Why?", uuid="1", parentUuid="0"),
    said("assistant", [{"type": "thinking"}, {"type": "text", "text": "So."}], uuid="2"),
    said("assistant", [{"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]),
    said("assistant", [{"type": "tool_use", "name": "Plan", "input": {"plan": "Do."}}]),
    said("assistant", [{"type": "tool_use", "name": "Own", "input": {"a": 1}}], isSidechain=False),
    said("user", "<command-name>/go</command-name><command-args>on</command-args>"),
    {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And?"}},
]


def read_session(text):
    """Nothing in it can drive a terminal. One with a damaged line does not count as accepted."""
    file, lacks = read_document(Upload("s.jsonl", text.encode()), Decoder(), transcript=True)
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f]", file.text)
    return file.model_dump_json() and "damaged" not in str(lacks)


def drawn(kind, mode="RGB", **options):
    """Each byte as a character."""
    Image.linear_gradient("L").resize((12, 8)).convert(mode).save(out := BytesIO(), kind, **options)
    return out.getvalue().decode("latin-1")


def turned():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Maker", 0x011A: 72.0, 0x8769: {0x9003: "2020:01:01"}})
    return exif.tobytes()


def mutated_picture(rng, seeds, marks):
    """Mostly keeps its lengths and a PNG's checksums, or the first check would end every try."""
    if rng.random() < 0.2:
        return mutated(rng, seeds, marks)
    data = bytearray(rng.choice(seeds), "latin-1")
    for _ in range(rng.randint(1, 3)):
        data[rng.randrange(len(data))] = rng.choice([rng.randrange(13), rng.randrange(256)])
    at = 8 if data.startswith(b"\x89PNG") else len(data)
    while (end := at + 8 + int.from_bytes(data[at : at + 4])) + 4 <= len(data):
        data[end : end + 4], at = zlib.crc32(data[at + 4 : end]).to_bytes(4), end + 4
    return data.decode("latin-1")


def read_image(text):
    """What is sent is what it is said to be, with no metadata."""
    with patch.object(Image, "MAX_IMAGE_PIXELS", 100_000):  # time goes by pixels, not by bytes
        picture, _ = read_picture(text.encode("latin-1"), "a")
    sent = Image.open(BytesIO(b64decode(picture.data)))
    assert (sent.size, sent.get_format_mimetype()) == (
        (picture.width, picture.height),
        picture.media_type,
    )
    assert max(sent.size) <= 2000 and not sent.getexif()
    return True


@cache
def folder():
    """With one picture beside the text, and one above it."""
    made = TemporaryDirectory()
    Path(made.name, "docs").mkdir()
    for name in ("docs/a.png", "above.png"):
        Path(made.name, name).write_bytes(drawn("PNG").encode("latin-1"))
    return made


def read_embeds(text):
    """Every line stays where it was, and no picture comes from above the text's folder."""
    assert without_picture_data(text).count("\n") == text.count("\n")
    for name in ("a.rst", "a.adoc", "a.tex"):
        count_pictures(text, name)
    (path := Path(folder().name, "docs", "a.md")).write_text(text, encoding="utf-8")
    file, _ = read_with_pictures(path, Reading(), "all")
    assert not any("above" in picture.name for picture in file.pictures)
    return file.pictures


TARGETS = {
    "team-file": Target(
        read_team,
        [TEAM, 'rules = [{text = "a"}]\nprompt = """\nBe brief.\n"""\n'],
        [*"[]{}\"'=.,#\n \\*", "a.", "inf", "nan", "9" * 5000, "1979-05-27", "\\u0000", "://"],
        (CouncilError,),
        mutated_values,
    ),
    "transcript": Target(
        read_session,
        ["".join(f"{json.dumps(record)}\n" for record in RECORDS)],
        [*JSON_MARKS, "<", "<command-name>", "<system-reminder>", "</system-reminder>", "\x1b["],
        (CouncilError,),
        mutated_values,
    ),
    "picture": Target(
        read_image,
        [
            *(drawn("PNG", mode) for mode in ("RGBA", "I;16")),
            drawn("PNG", "P", transparency=0, bits=4),
            *(drawn(kind, exif=turned()) for kind in ("PNG", "JPEG", "WEBP")),
            *(
                drawn(kind, save_all=True, append_images=[Image.new("RGB", (12, 8))])
                for kind in ("PNG", "WEBP", "MPO")
            ),
        ],
        [*"\0\1\x7f\xff", "\xff\xe1\0\2", "\xff\xd9", "IDAT", "\0\0\0\0", "VP8X", "Exif\0\0"],
        (CouncilError,),
        mutated_picture,
    ),
    "embeds": Target(
        read_embeds,
        [
            '# Plan\n\nSee ![the chart](a.png "Title") and ![](../above.png).\n',
            '> - <img alt="x" src="./a.png?raw=1"> `![code](b.png)`\n\n![[a.png]]\n',
            f"![one][r] ![](data:image/png;base64,{'A' * 70})\n\n[r]: a%2Epng#top\n",
        ],
        [
            *"![]()<>`\"'*\\/%\n ",
            *("![", "](", "<img ", " src=", "../", "%00", "%ff", "&#0;", "![[", "> ", "- "),
            *("data:image/", ";a", ";base64,", '"image/png": "', ".. image::", "image:"),
        ],
        (CouncilError,),
    ),
}
