"""Short texts: globs, commands on GitHub and in a chat, the store's key, and sealed values."""

import io
import re
from base64 import urlsafe_b64encode
from contextlib import redirect_stderr
from types import SimpleNamespace

from benchmarks.fuzz.calls import PATH_MARKS, runner
from benchmarks.fuzz.target import Target
from council.clients.cli.chatting import Conversation
from council.clients.cli.flags import ChatFlags
from council.clients.github.commands import commands
from council.rules.repository.globs import Globs
from council.schemas.errors import CouncilError
from council.store.cipher import KEY_VARIABLE, Damaged, KeyRefused
from council.store.encryption import Encryption
from council.worker.config.store_key import store_key

PATHS = ["src/app.py", "src/a/b.ts", "docs/é.md", "pages/[id]/x.ts"]
KEY = bytes(range(224, 256))
CIPHER, SECRET = Encryption.derived(KEY, "fuzz"), "A sealed text, é."


def match_globs(text):
    """One to a line. Together they match what each does, and a plain name matches itself."""
    globs = text.split("\n")
    together, each = Globs(globs, anywhere=True), [Globs([g], anywhere=True) for g in {*globs}]
    matched = [path for path in PATHS if together.match(path)]
    assert matched == [path for path in PATHS if any(glob.match(path) for glob in each)]
    if re.fullmatch(r"\w[\w.+()^$|\\-]*", text):
        assert together.match(text)
    return matched


def read_github_comment(text):
    """As a reply and in the conversation. Only a comment that opens with the command is one."""
    comment = {"id": 2, "body": text, "user": {"login": "a"}, "created_at": "2026-01-01T00:00:00Z"}
    rest = SimpleNamespace(call=lambda *_: {"permission": "write"})
    threads = SimpleNamespace(ours={"A1": {"id": 1}}, comments=[comment | {"in_reply_to_id": 1}])
    shown = {word: word for word in re.findall(r"\w+", text)}  # so that a key tells its id
    summary = SimpleNamespace(
        conversation=[comment], name="Council", checks={"Council"}, keys_shown=lambda *_: shown
    )
    found = commands(rest, threads, summary, ())
    for command in found:
        opening, word, *_ = text.lower().split()
        assert opening == "/council" and command.denies == word.startswith("deny")
        assert all(re.fullmatch(r"(R\d+)?[A-Z]\d+", name) for name in command.keys)
        assert len(note := command.note or "") <= 2000 and "\n" not in note
    return found


class Dry(Conversation):
    """Reads each line, and then does nothing but note what it would ask."""

    def __init__(self):
        self.asked = []
        doings = dict.fromkeys(("add", "switch", "refresh", "start_afresh"), lambda *_, **__: None)
        chat = SimpleNamespace(**doings, fold=self._noted, log=SimpleNamespace(whole_fold=None))
        super().__init__(None, chat, ChatFlags())

    async def _ask(self, text, models=()):
        self.asked.append(text)

    async def _noted(self, *_):
        pass

    _show = _convene = _noted


def read_chat_line(text):
    """What is sent is the end of what was typed, and all of it if it has no slash in front."""
    dry, line = Dry(), text.strip()
    with redirect_stderr(io.StringIO()):
        runner().run(dry._take(line))
    assert all(sent and line.endswith(sent) for sent in dry.asked)
    assert line.startswith("/") or dry.asked == [line] * bool(line)
    return True


def read_key(text):
    """A key is 32 bytes, and no refusal quotes one."""
    try:
        key = store_key({KEY_VARIABLE: text})
    except KeyRefused as error:
        assert len(text.strip()) < 20 or text.strip()[:20] not in str(error)
        raise
    assert len(key) == 32 if text.strip() else key is None
    return key


def open_sealed(text):
    """Its first letter says what it is. Damaged, it never opens to anything else."""
    kind, value = text[:1], text[1:]
    if kind == "n":
        opened = CIPHER.value_of(value)
    elif kind == "b":
        opened = CIPHER.open(value.encode("latin-1"), "here").decode()
    elif kind == "k":
        opened = Encryption.unlocked(value.encode("latin-1"), KEY).open_text(SEALED, "here")
    else:
        opened = CIPHER.open_text(value, "here")
    assert opened == SECRET
    return True


SEALED = CIPHER.seal_text(SECRET, "here")
TARGETS = {
    "globs": Target(
        match_globs,
        ["*.py", "/docs/", "src/**/*.{ts,py}\n[!x]*.md", "pages/[id]", "app.py"],
        [*PATH_MARKS, *"\n-^$(|+", "[z-a]", "\n№", "[!", "{,}", "\udcff"],
        (CouncilError,),
    ),
    "github-command": Target(
        read_github_comment,
        ["/council deny A1, `R2B3` + C4: It is meant.\r\nSee above.", " /Council reopen"],
        [*" \n`,+:é\0", "A1", "R2", "1", "/council ", "deny", "token=", "\u202e"],
    ),
    "chat-command": Target(
        read_chat_line,
        [
            *("/model a/b#high", "/add 'a b.py' ~/c.md", "/add --diff main", "/add --staged"),
            *("/all a, b Why?", "/council a,b", "/fresh", "//etc is a folder", "Why?"),
        ],
        [*" \n'\"\\,/~-\0é", "--diff", "/add ", " ~", "\udcff"],
        (CouncilError,),
    ),
    "store-key": Target(
        read_key, [urlsafe_b64encode(KEY).decode()], [*"=+/-_ \nAé\0", "\ufeff"], (KeyRefused,)
    ),
    "sealed": Target(
        open_sealed,
        [
            f"t{SEALED}",
            f"n{CIPHER.name_of(SECRET)}",
            "b" + CIPHER.seal(SECRET.encode(), "here").decode("latin-1"),
            "k" + CIPHER.locked(KEY).decode("latin-1"),
        ],
        [*"=+/-_~ \nA\0\1\2\xff"],
        (Damaged, KeyRefused),
    ),
}
