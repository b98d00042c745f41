import gzip
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.inputs.decoding import decode_text
from council.schemas.errors import CouncilError

WESTERN = [
    "# Plan\nThe café’s “naïve” retry costs €5 – or £4…\n",
    "Größere Änderungen müssen früh geprüft werden, „äußerst“ gründlich.\n",
    "L’été dernier, « ça a été créé » à côté du théâtre où j’étais.\n",
    "¿Cuándo llegará el niño? Mañana, según él, después de la reunión.\n",
    "A configuração não está disponível após a atualização das funções.\n",
]
OTHER = {
    "cp1251": "Привет, это план миграции.\n",
    "cp1253": "Αυτό είναι το σχέδιο.\n",
    "shift_jis": "これは移行の計画です。\n",
    "gbk": "这是一个迁移计划。\n",
    "euc_kr": "이것은 계획입니다\n",
    "cp1250": "Błąd połączenia z bazą może wystąpić.\n",
    "iso8859_2": "Při změně účtu se předchozí řádky přepíší, což může být těžké.\n",
    "cp1254": "Bu değişiklik için önce küçük bir yedeği almalısınız, çünkü güç.\n",  # noqa: RUF001
    "mac_roman": "The café is closed.\n",
}


def refusal(data):
    with pytest.raises(CouncilError) as caught:
        decode_text(data, "plan.md")
    assert caught.value.code == "BAD_INPUT"
    assert "plan.md" in caught.value.message
    return caught.value.message


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be"]
)
def test_unicode_in_any_form_gives_the_same_text(encoding):
    for text in [*WESTERN, *OTHER.values(), "ok", "一二三 🙂\n"]:
        for end in ("\n", "\r\n", "\r"):
            assert decode_text(text.replace("\n", end).encode(encoding), "f") == text


@pytest.mark.parametrize("text", WESTERN)
def test_windows_1252(text):
    assert decode_text(text.encode("cp1252"), "f") == text


@pytest.mark.parametrize("encoding", OTHER)
def test_other_code_pages_are_refused_not_garbled(encoding):
    refusal(OTHER[encoding].encode(encoding))


def test_a_stray_byte_in_utf8_is_refused_with_its_line():
    assert "line 2" in refusal("café\n".encode() + b"it\x92s \x93so\x94\n")


def test_utf16_cut_short_is_refused():
    assert "UTF-16" in refusal("plan".encode("utf-16")[:-1])


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        gzip.compress(b"plan " * 50, mtime=0),
        bytes(64),
        b"some text \0with one NUL.",
        random.Random(1).randbytes(4096),
    ],
    ids=["png", "gzip", "zeros", "nul", "random"],
)
def test_binary_is_refused(data):
    assert "binary" in refusal(data)


def test_empty_files_and_coloured_logs_are_text():
    assert decode_text(b"", "f") == ""
    assert decode_text(b"\x1b[31mno\x1b[0m", "f") == "\x1b[31mno\x1b[0m"


@given(st.binary(max_size=60))
def test_any_bytes_give_clean_text_or_a_refusal(data):
    try:
        text = decode_text(data, "f")
    except CouncilError as error:
        assert error.code == "BAD_INPUT"
    else:
        assert not {0, 13} & set(text.encode())
