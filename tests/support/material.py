"""Small trees, repositories and documents to read, and tokens that are not real."""

import io
import json
import os
import random
import string
import subprocess
import zipfile
from pathlib import Path

import pytest

from council.clients.orders.base import Intake
from council.inputs.material import gather
from council.rules.places.grounding import Grounder
from council.schemas.errors import CouncilError


def noise(length, alphabet=string.ascii_letters + string.digits, seed=1):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def write(files, root=Path()):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def git(*arguments, check=True):
    env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
    env |= dict.fromkeys(("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "XDG_CONFIG_HOME"), os.devnull)
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return os.fsdecode(subprocess.run(command, env=env, check=check, capture_output=True).stdout)


def commit(files):
    write(files)
    git("add", "-A")
    git("commit", "-m", "step")


def texts(sources):
    return {file.name: file.text for file in gather(sources).material.files}


def refusal(sources):
    with pytest.raises(CouncilError) as caught:
        gather(sources)
    return str(caught.value)


def pdf(*pages, password=None, owner=None):
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def entries(**values):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer, saved = PdfWriter(), io.BytesIO()
    font = entries(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, content = writer.add_blank_page(300, 300), ContentStream(None, writer)
        page[NameObject("/Resources")] = entries(Font=entries(F1=font))
        content.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, owner)
    writer.write(saved)
    return saved.getvalue()


def docx(body, prologue="", **parts):
    """`parts` are such as styles, numbering, footnotes and header."""
    word = 'xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def relations(targets):
        rows = [f'<Relationship Id="{k}" Type="{kinds}/{k}" Target="{v}"/>' for k, v in targets]
        return f"<Relationships>{''.join(rows)}</Relationships>"

    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr("_rels/.rels", relations([("officeDocument", "/word/main.xml")]))
        package.writestr("word/_rels/main.xml.rels", relations((k, f"{k}.xml") for k in parts))
        package.writestr(
            "word/main.xml", f"{prologue}<document {word}><body>{body}</body></document>"
        )
        for kind, xml in parts.items():
            package.writestr(f"word/{kind}.xml", f"<{kind} {word}>{xml}</{kind}>")
    return saved.getvalue()


def notes(sources):
    return " ".join(f"{note.what} {note.why} {note.remedy}" for note in gather(sources).notes)


def sent(sources):
    return "".join(texts(sources).values())


def place(sources, quote):
    found = Grounder(gather(sources).material).ground(quote)
    return found.file, found.line


def secret_refusal(sources):
    with pytest.raises(CouncilError) as caught:
        Intake("refuse").files(sources)
    assert caught.value.code == "SECRET_FOUND"
    return str(caught.value)


def notebook(*sources, plot="", indent=1):
    """Code cells, each of which shows the plot."""
    outputs = [{"output_type": "display_data", "data": {"image/png": plot}}] if plot else []
    cells = [
        {"cell_type": "code", "outputs": outputs, "source": source.splitlines(keepends=True)}
        for source in sources
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, indent=indent)
