"""pypdf reads on past damage, so what is left could pass for the whole document."""

from io import BytesIO

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, NullObject, StreamObject

from council.inputs.sources import Upload
from council.schemas.errors import CouncilError
from tests.support.material import notes, pdf, sent


def saved(writer):
    writer.write(out := BytesIO())
    return out.getvalue()


def without(writer, lost):
    data = saved(writer)
    start = data.index(b"\n%d 0 obj" % lost.indirect_reference.idnum) + 1
    end = data.index(b"endobj", start)
    return data[:start] + bytes(end - start) + data[end:]


def test_one_that_is_cut_in_its_last_revision_is_not_read_as_the_one_before():
    writer = PdfWriter(BytesIO(pdf("Old")), incremental=True)
    writer.pages[0]["/Contents"].get_object().set_data(b"BT /F1 12 Tf (New) Tj ET")
    assert "New" in sent([Upload("a.pdf", saved(writer))])
    with pytest.raises(CouncilError, match="damaged PDF: its end is cut off"):
        sent([Upload("a.pdf", saved(writer)[:-100])])


def test_one_that_has_lost_a_page_is_refused():
    writer = PdfWriter(BytesIO(pdf("One", "Two", "Three")))
    with pytest.raises(CouncilError, match="only 2 of its 3 pages"):
        sent([Upload("a.pdf", without(writer, writer.pages[1]))])


@pytest.mark.parametrize("checksum", [b"", b"1234"])
def test_a_page_whose_stream_is_cut_or_altered_is_reported(checksum):
    writer = PdfWriter(BytesIO(pdf("One", "Two")))
    writer.pages[1].compress_content_streams()
    assert notes([Upload("a.pdf", saved(writer))]) == ""
    stream = writer.pages[1]["/Contents"]
    StreamObject.set_data(stream, StreamObject.get_data(stream)[:-4] + checksum)
    assert "the damaged part of page 2" in notes([Upload("a.pdf", saved(writer))])


@pytest.mark.parametrize("depth", [1, 2])
def test_so_is_one_that_draws_a_damaged_form_as_pages_put_together_do(depth):
    writer = PdfWriter(BytesIO(pdf("One", "Two")))
    page, forms = writer.pages[1], []
    for _ in range(depth):
        forms.append(form := page["/Contents"].flate_encode())
        form[NameObject("/Subtype")] = NameObject("/Form")
        form[NameObject("/Resources")] = page["/Resources"]
        drawn = DictionaryObject({NameObject("/X"): writer._add_object(form)})
        resources = {**page["/Resources"], NameObject("/XObject"): drawn}
        page[NameObject("/Resources")] = DictionaryObject(resources)
        page["/Contents"].set_data(b"BT /F1 12 Tf (Stamp) Tj ET /X Do")
    forms[0]["/Resources"][NameObject("/XObject")] = drawn  # a circle, as shared resources make
    drawn[NameObject("/Unused")] = NullObject()
    assert "Two" in sent([Upload("a.pdf", saved(writer))])
    assert notes([Upload("a.pdf", saved(writer))]) == ""
    assert "the damaged part of page 2" in notes([Upload("a.pdf", without(writer, forms[0]))])
    StreamObject.set_data(forms[0], StreamObject.get_data(forms[0])[:-4])
    assert "the damaged part of page 2" in notes([Upload("a.pdf", saved(writer))])
