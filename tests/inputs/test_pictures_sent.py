"""Which pictures are read, and what becomes of each."""

import io

import pytest
from PIL import Image, ImageOps

from council.inputs.images import read_picture
from council.inputs.material import gather
from council.schemas.errors import CouncilError
from tests.support.pictures import colour_of, opened, picture, scan


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(tmp_path, files, *names, pictures="named", **options):
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    material, notes = gather(names or [next(iter(files))], pictures=pictures, **options)
    shown = {p.name: opened(p.data) for file in material.files for p in file.pictures}
    return shown, " ".join(note.what for note in notes)


@pytest.mark.parametrize(
    ("data", "colour"),
    [
        (picture(), "red"),
        (picture(kind="JPEG", progressive=True), "red"),
        (picture((0, 255, 255, 0), "JPEG", mode="CMYK"), "red"),
        (picture(kind="WEBP"), "red"),
        (picture(mode="P"), "red"),
        (picture((0, 0, 0, 0), mode="RGBA"), "white"),
        (picture(3000, mode="I;16"), "black"),
    ],
)
def test_however_it_was_saved_and_named_it_looks_the_same(tmp_path, data, colour):
    shown, _ = read(tmp_path, {"shot.txt": data})
    assert (colour_of(shown["shot.txt"]), shown["shot.txt"].size) == (colour, (60, 40))


def test_a_photo_is_turned_upright_and_reduced_and_loses_its_metadata(tmp_path):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "A camera"})
    shown, _ = read(tmp_path, {"a.jpg": picture(kind="JPEG", size=(4000, 1000), exif=exif)})
    assert (shown["a.jpg"].size, dict(shown["a.jpg"].getexif())) == ((500, 2000), {})


def test_what_a_picture_loses_is_said(tmp_path):
    frames = {"save_all": True, "append_images": [Image.new("RGB", (60, 40), "blue")]}
    assert "every frame but" in read(tmp_path, {"a.webp": picture(kind="WEBP", **frames)})[1]
    assert "100×9000" in read(tmp_path, {"long.png": picture(size=(100, 9000))})[1]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize("kept", [14, 60])
def test_a_damaged_one_is_refused(tmp_path, kind, kept):
    with pytest.raises(CouncilError, match="picture that cannot be read"):
        read(tmp_path, {"a": picture(kind=kind, size=(600, 400))[:kept]})


def test_markdown_brings_only_what_is_beside_it_and_only_when_asked(tmp_path):
    links = ["my%20shot.png", "../up.png", "link.png", "https://example.org/a.png", "own/x.png"]
    text = "".join(f"![]({link})\n" for link in links) + '<img width=3 src="b.png">\n`![](c.png)`'
    names = ["docs/my shot.png", "up.png", "docs/b.png", "docs/c.png", "docs/own/x.png"]
    files = {"docs/a.md": text.encode(), **dict.fromkeys(names, picture())}
    shown, said = read(tmp_path, files)
    assert not shown and "6 pictures" in said
    (tmp_path / "docs/link.png").symlink_to("../up.png")
    shown, said = read(tmp_path, files, pictures="all", exclude=["own"])
    assert list(shown) == ["docs/my shot.png", "docs/b.png"] and "4 pictures" in said


def test_a_folders_pictures_and_scans_are_sent_only_when_asked(tmp_path):
    files = {"d/a.txt": b"Text.", "d/b.png": picture(), "d/c.pdf": scan("blue")}
    assert not read(tmp_path, files, "d")[0]
    assert list(read(tmp_path, files, "d", pictures="all")[0]) == ["d/b.png", "d/c.pdf, page 1"]


def test_a_scan_is_sent_page_by_page_less_the_blank_ones(tmp_path):
    shown, said = read(tmp_path, {"a.pdf": scan("red", "white", "blue")})
    assert [colour_of(page) for page in shown.values()] == ["red", "blue"] and "page 2" in said


def test_too_many_are_refused_and_none_is_dropped(tmp_path):
    files = {f"d/{n}.png": picture((n, 0, 0)) for n in range(101)}
    with pytest.raises(CouncilError, match="takes 100 pictures"):
        read(tmp_path, files, "d", pictures="all")


@pytest.mark.parametrize("orientation", range(1, 10))
def test_a_picture_is_turned_upright_though_another_tag_has_the_wrong_type(orientation):
    def saved(exif):
        Image.frombytes("L", (3, 2), b"\0abcde").save(file := io.BytesIO(), "PNG", exif=exif)
        return file.getvalue()

    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "Maker"})
    odd = exif.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")  # a text as resolution
    sent = opened(read_picture(saved(odd), "a.png")[0].data)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(exif)))).convert("RGB")
    assert (sent.size, sent.tobytes()) == (upright.size, upright.tobytes())
