import pytest

from council.rules.stress.intake import triggers


@pytest.mark.parametrize(
    ("source", "convenes"),
    [
        ("No such key.", False),
        ("blast_radius:\n  direct: [web]\n  transitive: []\nother: [x]\n", False),
        ("blast_radius:\n  transitive:\nother:\n  - x\n", False),
        ("blast_radius:\n  direct:\n    - web\n", False),
        ('{"blast_radius": {"direct": ["a]"], "transitive": []}, "x": [1]}', False),
        ('{\n\t"blast_radius": null,\n\t"x": 1\n}', False),
        ("---\nblast_radius:\n  transitive: [billing]\n---\n# Text: with colons", True),
        ("scope:\n  blast_radius:\n\n    # why\n    transitive:\n    - billing\n", True),
        (
            'Prose.\n```json\n{\n\t"blast_radius": {\n\t\t"transitive": ["billing"]\n\t}\n}\n```',
            True,
        ),
        ("> blast_radius:\n>   transitive: [billing]", True),
        pytest.param(
            "blast_radius:\n  direct:\n" + "  - a/b\n" * 3000 + "  transitive: [x]", True, id="long"
        ),
        ("blast_radius: {transitive: [billing]}", True),
        ("blast_radius.transitive:\n- billing\n", True),
        ("blast_radius:\n  transitive: [unclosed\n", True),
    ],
)
def test_the_sources_blast_radius(source, convenes):
    assert bool(triggers(source, "Plain advice.", force=False)) == convenes


@pytest.mark.parametrize(
    "key", ["blast_radius", "blastRadius", "blast-radius", "BLAST_RADIUS", "Blast Radius"]
)
@pytest.mark.parametrize(
    "form",
    [
        "KEY:\n  direct: [web]\n  transitive: LIST\n",
        "KEY:\n  Transitive: LIST\n",
        "scope:\n  KEY: {transitiveDeps: LIST}\n",
        '{"impact": {"KEY": {"transitive": LIST}}}',
        "KEY.transitive: LIST\n",
        "- **KEY**:\n    transitive: LIST\n",
        '[KEY]\ndirect = ["web"]\ntransitive = LIST\n\n[other]\nx = 1\n',
        "KEY = { transitive = LIST }\nx = 1\n",
        "## KEY\n\n- Direct: web\n- **Transitive:** LIST\n\n## Other\n",
    ],
)
def test_the_key_in_any_spelling(key, form):
    source = form.replace("KEY", key)
    for line_end in ("\n", "\r\n"):
        reaches, safe = (source.replace("LIST", x).replace("\n", line_end) for x in ('["b"]', "[]"))
        assert triggers(reaches, "", force=False) == [
            "the source's blast_radius.transitive is not empty"
        ]
        assert not triggers(safe, "", force=False)


@pytest.mark.parametrize(
    "source",
    [
        "We kept the blast radius: one team.",
        "See [blast radius](x.md).",
        "## Blast radius\nSmall.\n## Other\ntransitive: [x]\n",
        "## Blast radius\nTransitive: none\n",
    ],
)
def test_prose_about_a_blast_radius_convenes_nothing(source):
    assert not triggers(source, "", force=False)


@pytest.mark.parametrize(
    ("advice", "convenes"),
    [("[DIVERGENCE] x", True), ("**[conflict: a vs b]**", True), ("A conflict.", False)],
)
def test_the_advices_tags(advice, convenes):
    assert bool(triggers("", advice, force=False)) == convenes
