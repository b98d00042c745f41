"""pypdf reads on past damage, so what is left could pass for the whole document."""

from io import BytesIO
from random import Random

import pytest
from pypdf import PdfWriter

from council.inputs.sources import Upload
from council.schemas.errors import CouncilError
from tests.support.material import notes, pdf, sent


def saved(writer):
    writer.write(out := BytesIO())
    return out.getvalue()


def test_one_that_is_cut_in_its_last_revision_is_not_read_as_the_one_before():
    writer = PdfWriter(BytesIO(pdf("Old")), incremental=True)
    writer.pages[0]["/Contents"].get_object().set_data(b"BT /F1 12 Tf (New) Tj ET")
    assert "New" in sent([Upload("a.pdf", saved(writer))])
    with pytest.raises(CouncilError, match="damaged PDF: its end is cut off"):
        sent([Upload("a.pdf", saved(writer)[:-100])])


def test_one_that_has_lost_a_page_is_refused():
    writer = PdfWriter(BytesIO(pdf("One", "Two", "Three")))
    data = saved(writer)
    start = data.index(b"\n%d 0 obj" % writer.pages[1].indirect_reference.idnum) + 1
    end = data.index(b"endobj", start)
    with pytest.raises(CouncilError, match="only 2 of its 3 pages"):
        sent([Upload("a.pdf", data[:start] + bytes(end - start) + data[end:])])


def test_a_page_whose_text_does_not_all_unpack_is_reported():
    words = [Random(n).randbytes(8).hex() for n in range(200)]
    writer = PdfWriter(BytesIO(pdf("One", ") Tj (".join(words))))
    writer.pages[1].compress_content_streams()
    data = bytearray(saved(writer))
    assert notes([Upload("a.pdf", bytes(data))]) == ""
    data[data.index(b"endstream", data.index(b"FlateDecode")) - 3] ^= 1  # in its checksum
    assert "the damaged part of page 2" in notes([Upload("a.pdf", bytes(data))])
