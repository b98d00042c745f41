"""The XML parts inside a .docx, read within bounds."""

import posixpath
import zlib
from io import BytesIO
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from council.schemas.errors import CouncilError

_MAX_XML_BYTES = 64 * 2**20
_MAX_TAGS = 3_000_000  # a tag of four bytes takes about a hundred once it is parsed
DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, ParseError),
    *(LookupError, ValueError, RuntimeError, OverflowError),
)
"""What reading a broken package raises. RuntimeError covers passwords and endless nesting."""


class _Builder(TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ValueError("it declares XML entities")  # Word never does, and they can be a bomb


class Package:
    def __init__(self, data: bytes, name: str) -> None:
        self._zip, self._name = ZipFile(BytesIO(data)), name
        self._bytes_left, self._tags_left = _MAX_XML_BYTES, _MAX_TAGS

    def part(self, path: str) -> Element:
        """With namespaces dropped, since Word's strict and usual formats differ only in them."""
        if self._zip.getinfo(path).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("it is packed in a way that Word does not use")
        with self._zip.open(path) as stream:
            data = stream.read(self._bytes_left + 1)
        self._bytes_left -= len(data)
        self._tags_left -= data.count(b"<")
        if min(self._bytes_left, self._tags_left) < 0:
            raise CouncilError(
                "BAD_INPUT",
                f"{self._name} unpacks to more than {_MAX_XML_BYTES // 2**20} MB "
                f"or {_MAX_TAGS:,} XML tags.",
                "Save it as plain text, or send a part of it.",
            )
        parser = XMLParser(target=_Builder())
        parser.feed(data)
        root: Element = parser.close()
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            if element.keys():
                element.attrib = {key.rpartition("}")[2]: value for key, value in element.items()}
        return root

    def relations(self, path: str) -> dict[str, tuple[str, str]]:
        """The kind and target of each thing that a part refers to, by id. "" is the package."""
        folder, file = posixpath.split(path)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        try:
            self._zip.getinfo(listing)
        except KeyError:
            return {}
        found = {}
        for relation in self.part(listing):
            target = relation.get("Target", "")
            if relation.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
            found[relation.get("Id", "")] = (posixpath.basename(relation.get("Type", "")), target)
        return found
