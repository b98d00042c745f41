import unicodedata

import pytest

ASK = ["fanout", "--models", "p/ada", "--prompt"]
NOTES = "Draft for Łódź\n\n## Eviction policy\n\nA plain sentence.\n\nRollout\n=======\n"
FOUND = {
    "über": ["Nightly-7"],
    "ÜBERSICHT": ["Nightly-7"],
    "uber": ["Nightly-7"],
    "eviction POLICY": ["Nightly-7"],
    "rollout": ["Nightly-7"],
    "łódź": ["Nightly-7"],
    "night": ["Nightly-7"],
    "review fix": ["Nightly-7"],
    "fanout": ["asked"],
    "strasse": ["asked"],
    "кэш": ["asked"],
    "herring": ["asked"],
    "sentence": [],
    "über кэш": [],
    "_": [],
}


@pytest.mark.parametrize("first_release", [False, True])
def test_a_run_is_found_by_what_its_owner_remembers(world, first_release):
    name = unicodedata.normalize("NFD", "Übersicht.md")
    (world.path / name).write_text(NOTES)
    bench = ["--models", "p/ada,p/bob", "--chair", "p/chief"]
    world.cli("run", name, *bench, "--tag", "Nightly-7")
    world.cli(*ASK, f"КЭШ, Straße? {'And so on. ' * 30} Herring?", "--tag", "asked")
    if first_release:
        world.sql("UPDATE runs SET title = 'a bare title'")

    def listed(*flags):
        return [run["tag"] for run in world.cli("list", *flags, "--json").json["runs"]]

    assert {words: listed("--search", words) for words in FOUND} == FOUND
    assert (listed("--tag", "Nightly"), listed("--tag", "Nightly-7")) == ([], ["Nightly-7"])
