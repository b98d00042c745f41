"""A text as the council sees it, whether it came from a file, a pipe or a caller's hand."""

from council.inputs.decoding import Decoder, with_lf
from council.inputs.mail_headers import may_be_encoded_mail
from council.inputs.notebooks import parse_notebook
from council.inputs.pictures import count_pictures, may_hold_pictures, without_picture_data
from council.inputs.saved_diffs import read_saved_diff
from council.inputs.sources import CELLS, too_large
from council.rules.secrets import plain_text
from council.rules.text.printable import plural
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_MATERIAL_BYTES
from council.schemas.requests import File


def read_plain(data: bytes, name: str, decoder: Decoder) -> tuple[File, list[str]]:
    """The text, and the parts of the file that it lacks."""
    text = decoder.decode(data, name)
    if text.find("\n", 0, -1) < 0:  # CR ends its lines, though an editor may add a last LF
        text = with_lf(text)
    if may_be_encoded_mail(text, name):
        from council.inputs.mail import decode_mail

        if mail := decode_mail(text, name, decoder):
            text, missing = read_saved_diff(mail[0]) or (with_lf(mail[0]), [])
            return checked(name, text), mail[1] + missing
    if diff := read_saved_diff(text):
        return checked(name, diff[0]), diff[1]
    text = with_lf(text)
    if notebook := parse_notebook(text):
        if in_place := notebook.in_place():
            return checked(name, in_place), notebook.missing
        cells = checked(name, notebook.text)
        return File(name=name + CELLS, text=cells.text), notebook.missing
    if may_hold_pictures(name) and (pictures := count_pictures(text, name)):
        return checked(name, without_picture_data(text)), [plural(pictures, "picture")]
    return checked(name, text), []


def checked(name: str, text: str, limit: int = MAX_MATERIAL_BYTES) -> File:
    if len(text.encode()) > 4 * limit:  # before the work of stripping its colours
        raise too_large(name, limit)
    if not (text := plain_text(text)).strip():
        raise CouncilError("BAD_INPUT", f"{name} is empty.", "Give a file that has text in it.")
    if len(text.encode()) > limit:
        raise too_large(name, limit)
    return File(name=name, text=text)
