import os
import stat

import pytest

from council.store.atomic import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="modes and links are POSIX's")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as draft:
        draft.write_text("ne")
        raise OSError("full")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize(("edit", "mode"), [(True, 0o444), (False, 0o600)])
def test_only_an_edit_keeps_the_mode_and_the_draft_is_private(tmp_path, edit, mode):
    (path := tmp_path / "a").touch()
    path.chmod(0o444)
    with replacing(path, mode=0o600, edit=edit) as draft:
        assert mode_of(draft) == 0o600
        draft.write_text("new")
    assert (path.read_text(), mode_of(path)) == ("new", mode)


def test_a_link_is_not_followed(tmp_path):
    (target := tmp_path / "target").write_text("old")
    (link := tmp_path / "link").symlink_to(target)
    with replacing(link) as draft:
        draft.write_text("new")
    assert (target.read_text(), link.read_text()) == ("old", "new")


@pytest.mark.parametrize(("sync", "synced"), [(True, [(3, False)]), (False, [])])
def test_the_draft_is_on_disk_before_it_takes_the_name(tmp_path, monkeypatch, sync, synced):
    path, seen = tmp_path / "a", []
    monkeypatch.setattr(os, "fsync", lambda fd: seen.append((os.fstat(fd).st_size, path.exists())))
    with replacing(path, sync=sync) as draft:
        draft.write_text("new")
    assert seen == synced
