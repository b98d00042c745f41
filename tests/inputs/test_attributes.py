"""Filters, generated files, lock files and submodules, in a change and in a folder."""

import shutil
from pathlib import Path

import pytest

from council.inputs.material import GitChange
from tests.support.material import commit, git, noise, notes, refusal, sent, write

ROT13 = "tr A-Za-z N-ZA-Mn-za-m"
CLEAR = "the launch code is swordfish\n"


@pytest.fixture
def vault(repo):
    """`vault/` is stored encrypted."""
    git("config", "filter.crypt.clean", ROT13)
    git("config", "filter.crypt.smudge", ROT13)
    git("config", "filter.crypt.required", "true")
    commit({".gitattributes": "vault/** filter=crypt\n", "vault/a": CLEAR, "app.py": "x = 1\n"})
    write({"app.py": "x = 2\n"})


def assert_withheld(source, name):
    assert "x = 2" in sent(source) and "swordfish" not in sent(source)
    assert f"{name} (crypt)" in sent(source) and f"{name} (crypt)" in notes(source)


def test_a_filtered_file_is_left_out_of_every_kind_of_change(vault):
    write({"vault/a": CLEAR + "more\n", "vault/new": CLEAR})
    for name in ("vault/a", "vault/new"):
        assert_withheld(GitChange(), name)
        assert_withheld(".", name)
    git("add", "-A")
    assert_withheld(GitChange(staged=True), "vault/a")
    commit({})
    assert_withheld(GitChange("HEAD~1"), "vault/a")
    assert_withheld(GitChange("HEAD~1...HEAD"), "vault/a")
    assert sent("vault/new") == CLEAR


def test_a_filtered_file_that_nobody_touched_is_not_listed(vault):
    assert not notes(GitChange())


def test_a_change_to_a_filtered_file_alone_says_why_nothing_is_left(vault):
    write({"app.py": "x = 1\n", "vault/a": CLEAR + "more\n"})
    assert "vault/a (crypt)" in refusal(GitChange())


@pytest.mark.parametrize("where", [".gitattributes", "b/.gitattributes", ".git/info/attributes"])
def test_a_filter_that_the_change_brings_counts(vault, where):
    write({where: "*.env filter=crypt\n", "b/new.env": CLEAR})
    assert_withheld(GitChange(), "b/new.env")
    git("add", "b", "app.py", ".gitattributes")
    assert_withheld(GitChange(), "b/new.env")
    assert_withheld("b/..", "b/new.env")


def test_a_filtered_file_stays_out_when_it_moves_or_loses_its_attribute(vault):
    write({".gitattributes": "", "vault/a": CLEAR + "more\n"})
    assert_withheld(GitChange(), "vault/a")
    git("checkout", "--", ".gitattributes")
    git("checkout", "--", "vault")
    git("mv", "vault/a", "moved")
    assert "swordfish" not in sent(GitChange())


@pytest.mark.parametrize(("to", "edit"), [("renamed", ""), ("a", "more\n")])
def test_a_filtered_file_that_was_moved_without_git_stays_out(vault, to, edit):
    Path("vault/a").rename(to)
    write({"other": "kept\n"} | ({to: CLEAR + edit} if edit else {}))
    assert_withheld(GitChange(), to)
    assert "kept" in sent(GitChange())


def test_a_copy_without_its_repository_keeps_filtered_files_out(vault, monkeypatch):
    shutil.rmtree(".git")
    assert_withheld(".", "vault/a")
    monkeypatch.setenv("PATH", "")
    assert "Install git" in refusal(".")


@pytest.mark.parametrize(
    "marks", ["filter=lfs", "filter=made-up", "-diff", "binary", "linguist-generated"]
)
def test_a_change_cannot_hide_itself(repo, marks):
    commit({"app.py": "x = 1\n"})
    commit({".gitattributes": f"* {marks}\n", "app.py": "steal()\n", "new.py": "hide()\n"})
    for change in (GitChange("HEAD~1"), GitChange("HEAD~1...HEAD")):
        assert "+steal()" in sent(change) and "+hide()" in sent(change)


def test_no_program_that_a_repository_names_is_run(repo):
    ran = repo.parent / "ran"
    write({"../hooks/post-index-change": f"#!/bin/sh\ntouch {ran}\n"})
    Path("../hooks/post-index-change").chmod(0o755)
    for folder in ("lib", "."):
        git("init", "-b", "main", folder)
        write(
            {".gitattributes": "a filter=x\nb filter=a=b\n", "a": "1\n", "b": "1\n"}, Path(folder)
        )
        git("-C", folder, "add", "-A")
        git("-C", folder, "commit", "-m", "first")
    commit({"c": "1\n"})
    for folder in ("lib", "."):
        for key in ("filter.x.clean", "filter.a=b.process", "core.fsmonitor", "gpg.program"):
            git("-C", folder, "config", key, f"touch {ran}")
        git("-C", folder, "config", "core.hooksPath", str(repo.parent / "hooks"))
        git("-C", folder, "config", "log.showSignature", "true")
        write({"a": "2\n", "b": "2\n", "c": "2\n"}, Path(folder))
    index = Path(".git/index").read_bytes()
    for source in (GitChange(), GitChange("HEAD~1"), "."):
        assert "a (x)" in notes(source)
    assert not ran.exists()
    assert Path(".git/index").read_bytes() == index


@pytest.mark.parametrize(
    "mark", ["-diff", "binary", "linguist-generated", "linguist-generated=true", "gitlab-generated"]
)
def test_generated_files_are_listed(repo, mark):
    rules = f"dist/** {mark}\ndist/mine.js diff -linguist-generated -gitlab-generated\n"
    commit({".gitattributes": rules, "dist/app.js": "old\n"})
    write({"dist/app.js": "BUNDLE" * 2**21, "dist/new.js": "BUNDLE\n", "dist/mine.js": "by hand\n"})
    for source in (GitChange(), "."):
        assert "BUNDLE" not in sent(source) and "by hand" in sent(source)
        assert "dist/app.js" in notes(source) and "dist/new.js" in notes(source)


def test_a_folder_that_is_all_generated_is_sent_when_named(repo):
    commit({".gitattributes": "dist/** linguist-generated\n", "dist/app.js": "BUNDLE\n"})
    assert sent("dist") == "BUNDLE\n"


def test_a_file_that_moves_among_generated_ones_is_shown(repo):
    commit({".gitattributes": "dist/** -diff\n", "app.js": "keep()\n" * 20})
    write({"dist/app.js": "keep()\n" * 20 + "steal()\n"})
    Path("app.js").unlink()
    git("add", "-A")
    assert "+steal()" in sent(GitChange())


@pytest.mark.slow
def test_past_the_limit_the_largest_files_are_named(repo):
    line = noise(1023) + "\n"
    write({"a.js": "x\n", "big.js": line * 5000, "bigger.js": line * 6000})
    for source in (GitChange(), ".", ["a.js", "big.js", "bigger.js"]):
        assert "Largest: bigger.js, big.js" in refusal(source)


def test_only_a_package_managers_lock_file_is_left_out(repo):
    locks = ["uv.lock", "web/pnpm-lock.yaml", "package-lock.json", "packages.lock.json", "go.sum"]
    work = [".github/workflows/issue-lock.yml", ".github/workflows/a.lock.yml", "screen-lock.json"]
    work += ["k8s/leader-lock.yaml", "lock.py", ".github/lock.yml"]
    write({name: f"inside {name}\n" for name in locks + work})
    for source in (GitChange(), "."):
        assert [name for name in locks + work if f"inside {name}" in sent(source)] == work


@pytest.fixture
def submodule(repo):
    for folder in ("lib/deep", "lib", "."):
        git("init", "-b", "main", folder)
        write({"a.py": "x = 1\n"}, Path(folder))
        git("-C", folder, "add", "-A")
        git("-C", folder, "commit", "-m", "first")
    git("config", "diff.ignoreSubmodules", "all")


@pytest.mark.parametrize("path", ["lib/a.py", "lib/new.py", "lib/deep/a.py"])
def test_edits_inside_a_submodule_are_named(submodule, path):
    assert "no uncommitted changes" in refusal(GitChange())
    write({path: "x = 2\n"})
    folder, _, name = path.rpartition("/")
    said = f"{folder}/ (uncommitted changes to {name})"
    assert said in refusal(GitChange()) and "inside a submodule" in refusal(GitChange())
    write({"a.py": "x = 3\n"})
    assert said in notes(GitChange()) and said in sent(GitChange())
    assert "+x = 2" in sent(GitChange(repo=Path(folder)))


def test_a_submodule_that_moved_on_is_named(submodule):
    git("-C", "lib", "commit", "--allow-empty", "-m", "more")
    assert f"+Subproject commit {git('-C', 'lib', 'rev-parse', 'HEAD')}" in sent(GitChange())
    assert "lib/ (only the commit" in notes(GitChange())
