import os

import pytest

from council.inputs import snapshots, trees
from council.inputs.material import gather
from council.inputs.sources import GitChange
from council.schemas.errors import CouncilError
from tests.support.repository import git, shop, write

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
UNWANTED = {
    ".env": "A=1\n",
    "deploy/.env.production": "A=1\n",
    "deploy/Server.PEM": "x\n",
    ".envs/.production/.postgres": "A=1\n",
    "deploy/key.pem.bak": "A=1\n",
    "logo.png": b"\x89PNG\0\0",
    "big.txt": "x\n" * 600_000,
    "vault/plain.txt": "The crown jewels.\n",
    "docs/skip.md": "x\n",
    "debug.log": "x\n",
    "out/run.json": '{"runId": "x", "type": "council-run"}',
    "out/review-ada.md": "Another seat's review.\n",
}


def texts(taken, side="files"):
    files = getattr(taken.snapshot, side).items()
    return {path: file and taken.texts[file.text] for path, file in files}


@pytest.mark.parametrize("state", ["no git", "work tree", "staged", "commit"])
def test_what_is_left_out_is_listed_and_never_stored(tmp_path, state):
    folder = tmp_path / "tree"
    attributes = {".gitattributes": "vault/* filter=git-crypt\n", ".gitignore": "*.log\n"}
    write(folder, attributes | {"keep.py": f"TOKEN = '{TOKEN}'\n", "a b/é.py": "x\n"})
    (tmp_path / "outside.txt").write_text("The crown jewels.\n")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    change = None
    if state != "no git":
        for step in ("init -q", "add -A", "commit -qm first"):
            git(folder, *step.split())
    write(folder, UNWANTED)
    if state in ("staged", "commit"):
        git(folder, "add", "-A", "--", ":!out")
        change = GitChange(staged=True, repo=folder)
    if state == "commit":
        git(folder, "commit", "-qm", "second")
        change = GitChange(base="HEAD~1", head="HEAD", repo=folder)
    taken = snapshots.take(folder, change, exclude=["skip.*"])
    assert set(taken.snapshot.files) == {*attributes, "keep.py", "a b/é.py"}
    on_disk_alone = {"debug.log", "out/"} if not change else set()
    named = {path for path in UNWANTED if path != "debug.log" and not path.startswith("out/")}
    assert set(taken.snapshot.left_out) == {*named, *on_disk_alone, "link.txt"}
    stored = "".join(taken.texts.values())
    assert (TOKEN in stored, "jewels" in stored, "A=1" in stored) == (False, False, False)
    assert "keep.py" in taken.notes[1].why


def test_a_change_has_its_old_side_and_its_diffs(tmp_path):
    shop(tmp_path, **{"gone.py": "old\n", "from.py": "same\n" * 9, ".env": "A=1\n"})
    git(tmp_path, "mv", "from.py", "to.py")
    git(tmp_path, "mv", ".env", "settings.txt")
    (tmp_path / "gone.py").unlink()
    write(tmp_path, {"new.py": "new\n"})
    taken = snapshots.take(tmp_path, GitChange(repo=tmp_path))
    before = texts(taken, "before")
    assert "item, currency" in before.pop("shop/prices.py")
    absent = dict.fromkeys(["new.py", "to.py"])
    assert before == {"gone.py": "old\n", "from.py": "same\n" * 9, **absent}
    diffs = {path: taken.texts[name] for path, name in taken.snapshot.diffs.items()}
    assert (diffs["to.py"], diffs["gone.py"].endswith("-old\n")) == ("", True)
    assert taken.snapshot.renamed == {"to.py": "from.py"}
    assert "touches settings.txt" in taken.notes[-1].what
    assert not {"gone.py", "from.py", "settings.txt"} & taken.snapshot.files.keys()


def test_a_folder_of_a_repository_is_all_that_is_taken(tmp_path):
    shop(top := tmp_path / "tree")
    git(top, "mv", "long.txt", "shop/long.txt")
    taken = snapshots.take(top / "shop", GitChange(repo=top))
    assert list(taken.snapshot.files) == ["shop/basket.py", "shop/long.txt", "shop/prices.py"]


def test_a_tracked_folder_that_became_a_link_is_not_followed(tmp_path):
    shop(tmp_path / "tree")
    (tmp_path / "tree/shop").rename(tmp_path / "elsewhere")
    (tmp_path / "tree/shop").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(tmp_path / "tree/pipe")
    taken = snapshots.take(tmp_path / "tree", None)
    assert list(taken.snapshot.files) == [".gitignore", "long.txt"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1250"])
def test_a_file_as_people_save_it_is_the_same_text(tmp_path, encoding):
    text = "# Příliš žluťoučký kůň úpěl ďábelské ódy.\nx = 1\n"
    write(tmp_path, {"a.py": text.replace("\n", "\r\n").encode(encoding)})
    assert texts(snapshots.take(tmp_path, None)) == {"a.py": text}


def test_a_later_snapshot_holds_only_what_changed(tmp_path):
    shop(tmp_path)
    first = snapshots.take(tmp_path, None)
    git(tmp_path, "commit", "-qam", "second")
    write(tmp_path, {"shop/new.py": "new\n"})
    later = snapshots.take(tmp_path, None, earlier=first.snapshot)
    assert list(later.texts.values()) == ["new\n"]
    committed = GitChange(base="HEAD", head="HEAD", repo=tmp_path)
    assert snapshots.take(tmp_path, committed, earlier=first.snapshot).texts == {}


@pytest.mark.parametrize("has_git", [True, False])
@pytest.mark.parametrize(
    "limit", [(trees, "MAX_SNAPSHOT_FILES", 2), (snapshots, "MAX_SNAPSHOT_BYTES", 9)]
)
def test_past_a_limit_it_is_refused_with_advice(tmp_path, monkeypatch, has_git, limit):
    write(tmp_path, {f"{n}.txt": "text\n" for n in range(3)} | {"z.bin": b"\0" * 99})
    if has_git:
        git(tmp_path, "init", "-q")
    monkeypatch.setattr(*limit)
    with pytest.raises(CouncilError, match="--exclude"):
        snapshots.take(tmp_path, None)
    assert list(snapshots.take(tmp_path, None, exclude=["[12].txt"]).snapshot.files) == ["0.txt"]


def test_a_glob_means_the_same_at_any_depth_and_one_that_matches_nothing_is_named(tmp_path):
    shop(top := tmp_path / "tree", **{"svc/data/real/c.csv": "x\n", "svc/a.py": "x\n"})
    globs = ["data/real", "shoop/"]
    taken = snapshots.take(top, None, exclude=globs)
    assert taken.snapshot.left_out == {"svc/data/real/c.csv": "excluded"}
    assert taken.notes[-1].what == "--exclude shoop/ matched nothing"
    for glob in ("data/real", "/svc/data/*"):
        names = [file.name for file in gather(top / "svc", exclude=[glob]).material.files]
        assert not any(name.endswith("c.csv") for name in names)


def test_what_a_sparse_checkout_lacks_is_listed(tmp_path):
    shop(tmp_path, **{"other/y.py": "x\n"})
    git(tmp_path, "sparse-checkout", "set", "shop")
    assert snapshots.take(tmp_path, None).snapshot.left_out == {"other/y.py": "not checked out"}
