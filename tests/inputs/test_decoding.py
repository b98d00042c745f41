import gzip
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.inputs.decoding import decode_text, with_gits_lines
from council.inputs.material import GitChange, gather
from council.schemas.errors import CouncilError
from tests.support.material import commit, notes, sent, write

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
    "latin2": "Račun se šalje\n",
    "windows-1250": "Před nasazením je třeba zálohovat databázi účtů.\n",
}
CZECH = OTHER["windows-1250"]
CODE = "def total(items):\n    return sum(item.price for item in items) % ~len('\\n')\n" * 80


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
    for text in [*WESTERN, *OTHER.values(), "okay, go on", "一二三 🙂\n"]:
        for end in ("\n", "\r\n", "\r"):
            assert decode_text(text.replace("\n", end).encode(encoding), "f") == text


@pytest.mark.parametrize("text", WESTERN)
def test_windows_1252(text):
    assert decode_text(text.encode("cp1252"), "f") == text


@pytest.mark.parametrize("encoding", OTHER)
def test_other_code_pages_are_read_alone_and_as_a_comment_in_code(encoding):
    for text in (OTHER[encoding], f"{CODE}# {OTHER[encoding]}{CODE}"):
        for end in ("\n", "\r\n"):
            assert decode_text(text.replace("\n", end).encode(encoding), "f") == text


def test_a_note_names_every_encoding_but_utf8(tmp_path):
    write(
        {f"{x}.md": CZECH.encode(x) for x in ("utf-8", "utf-8-sig", "utf-16", "cp1250")}, tmp_path
    )
    for encoding in (None, "Windows-1250"):
        gathered = gather(tmp_path, encoding)
        assert [file.text for file in gathered.material.files] == [CZECH] * 4
        assert [(note.channel, note.what) for note in gathered.notes] == [
            ("input-encoding", f"Read as {x}: {tmp_path}/{x}.md.") for x in ("cp1250", "utf-16")
        ]


def test_a_named_encoding_overrides_the_guess_in_a_file_and_in_a_change(repo):
    commit({"a": "old\n"})
    write({"a": "Цена вопроса\n".encode("cp1251")})
    for source in ("a", GitChange()):
        assert "Цена" in sent(source)
        assert "Read as cp1251: a." in notes(source)
        assert "Öåíà" in gather(source, "cp1252").material.files[0].text


@pytest.mark.parametrize(
    ("encoding", "code", "words"),
    [
        *((x, "BAD_ARGS", "no text encoding") for x in ("czech", "", "base64", "a\0", "idna")),
        ("ascii", "BAD_INPUT", "line 2 that are not valid ASCII"),
        ("utf-8", "BAD_INPUT", "line 2 that are not valid UTF-8"),
    ],
)
def test_an_unknown_or_wrong_encoding_is_refused_with_the_next_step(repo, encoding, code, words):
    write({"a": f"# Plan\n{CZECH}".encode("cp1250")})
    with pytest.raises(CouncilError, match=words) as caught:
        gather("a", encoding)
    assert (caught.value.code, "cp1250" in caught.value.hint) == (code, True)


def test_the_flag_reaches_the_material_and_the_prompt_file(world):
    write({"a.md": "цена\n".encode("cp1251"), "q.md": "£5?\n".encode("cp1252")}, world.path)
    flags = ["--prompt-file", "q.md", "--context", "a.md", "--encoding", "cp1252"]
    result = world.cli("ask", "--models", "p/bob", *flags)
    assert result.code == 0, result.err
    assert all(f"Read as cp1252: {x}.md" in result.out + result.err for x in "aq")
    assert all(words in world.calls()[-1].prompt for words in ("öåíà", "£5?"))


def test_a_stray_byte_in_utf8_is_refused_with_its_line():
    assert "line 2" in refusal("café\n".encode() + b"it\x92s so\n")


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


def test_a_long_run_of_carriage_returns_adds_no_line():
    shown = "\N{SYMBOL FOR CARRIAGE RETURN}" * 200_000
    assert with_gits_lines("a\r\r\nb\r\n" + "\r" * 200_000 + "c\n") == f"a\nb\n{shown}c\n"
