"""Makes a git change from the trees in a folder: before/, after/ and unchanged/."""

import os
from pathlib import Path

from council.inputs.git import git_failed, run_git
from council.inputs.sources import GitChange, name_of
from council.schemas.errors import CouncilError

_UNCHANGED = "unchanged"
# These outrank the user's own settings when the change is read.
_SETTINGS = """
[core]
    attributesFile = .git/no-attributes
    fileMode = false
    ignoreCase = false
"""
_EXCLUDED = "__pycache__/\n.DS_Store\n"  # pip compiles the Python files of the shipped trees
_SIGNATURE = {"NAME": "council", "EMAIL": "council@example.invalid", "DATE": "@0 +0000"}


def commit_trees(folder: Path, message: str, scratch: Path, branch: str = "change") -> GitChange:
    """Commits them to a new repository in `scratch`. The same trees give the same commits."""
    branches = {"before": "main", "after": branch}
    for side in (*branches, _UNCHANGED):
        if (folder / side).is_symlink() or not (side == _UNCHANGED or (folder / side).is_dir()):
            raise CouncilError(
                "BAD_INPUT",
                f"{name_of(folder / side)} is missing, or is a link or a file.",
                "A change needs the folders before/ and after/, and may have unchanged/.",
            )
    scratch = scratch.resolve()
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= dict.fromkeys(("HOME", "XDG_CONFIG_HOME"), str(scratch))
    env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "GIT_DIR": str(scratch / ".git")}
    env |= {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in _SIGNATURE.items()}

    def git(*words: str, tree: Path = scratch, given: str = "") -> str:
        here = env | {"GIT_WORK_TREE": str(tree)} if tree != scratch else env
        done = run_git(*words, folder=tree, env=here, given=given.encode())
        if done.returncode:
            raise git_failed(done)
        return done.stdout.decode().strip()

    git("init", "--quiet", "--template=")
    with (scratch / ".git" / "config").open("a") as config:
        config.write(_SETTINGS)
    (excluded := scratch / ".git" / "excluded").write_text(_EXCLUDED)
    add = ("-c", f"core.excludesFile={excluded}", "add", "--ignore-removal", ".")
    parent: list[str] = []
    for side, name in branches.items():
        (scratch / ".git" / "index").unlink(missing_ok=True)
        for tree in filter(Path.is_dir, (folder / _UNCHANGED, folder / side)):
            git(*add, tree=tree.resolve())
        commit = git("commit-tree", git("write-tree"), *parent, given=f"{message.strip()}\n")
        git("update-ref", f"refs/heads/{name}", commit)
        parent = ["-p", commit]
    return GitChange(base=branches["before"], head=branch, repo=scratch)
