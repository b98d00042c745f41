"""Which specialists a question calls for, and when two questions are the same."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from council.rules.models.seats import lens_id
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line
from council.rules.text.words import whole
from council.schemas.config import Specialist
from council.schemas.errors import CouncilError
from council.schemas.requests import Material
from council.schemas.stress import Lens, Lenses

QUALITY = "quality"
# A keyword matches a whole word or its plural; one that ends in * matches any ending.
_TABLE = {
    "architecture": (
        "System design: boundaries, coupling, failure modes, and how hard a choice is to undo.",
        "architect* microservice monolith* api queue event-driven coupling modul* scalab* grpc",
    ),
    "security": (
        "Threats, trust boundaries, authentication, secrets, and what a breach would cost.",
        "secur* auth authn authz authenticat* authori* "
        "oauth jwt encrypt* secret vulnerab* password pii",
    ),
    "database": (
        "Data models, consistency, indexes, query load, backups and migrations.",
        "database db sql postgres* mysql sqlite mongo* redis dynamo* "
        "schema index indexes shard* transaction",
    ),
    "ai": (
        "Models, prompts, retrieval and evaluation, with their cost and latency.",
        "ai llm ml embedding rag prompt fine-tun* inference vector agent",
    ),
    "infrastructure": (
        "Deployment, networking, capacity, cost, and who operates it at night.",
        "infra* kubernetes k8s docker container terraform cloud aws gcp azure "
        "deploy* serverless hosting ci",
    ),
    "frontend": (
        "User interfaces: state, rendering, accessibility and performance in the browser.",
        "frontend front-end ui ux react vue svelte css browser accessib* spa",
    ),
    "observability": (
        "Logs, metrics, traces and alerts: how anyone would know that it is failing.",
        "observab* monitor* logging metric tracing trace alert* opentelemetry slo dashboard",
    ),
    "general": ("A senior engineer's view of the whole: simplicity, effort, and the team.", ""),
    QUALITY: ("Verification: how it would be tested, rolled out and rolled back without loss.", ""),
}
_NEEDS_QUALITY = ["data", "dataset", "migrat*", "backfill*"]


def choose_specialists(
    question: str, named: Sequence[str], own: Mapping[str, Specialist]
) -> Lenses:
    """Two, or three when the question spans fields. Risky subjects add a quality reviewer."""
    table = {name: Specialist(brief=b, keywords=k.split()) for name, (b, k) in _TABLE.items()}
    table |= {lens_id(name): specialist for name, specialist in own.items()}
    hits = {name: _hits(question, specialist.keywords) for name, specialist in table.items()}
    matched = sorted((name for name in table if hits[name]), key=lambda name: -hits[name])
    chosen = list(dict.fromkeys(map(lens_id, named)))
    if unknown := [name for name in chosen if name not in table]:
        raise CouncilError(
            "BAD_ARGS",
            f"There is no specialist named {one_line(unknown[0], 60)}.",
            f"Choose from {', '.join(table)}, or add it under [specialists] in config.toml.",
        )
    wanted = max(2, len(chosen)) if chosen else 3 if len(matched) > 1 else 2
    chosen = list(dict.fromkeys([*chosen, *matched, "general", "architecture"]))[:wanted]
    if hits["security"] or hits["database"] or _hits(question, _NEEDS_QUALITY):
        chosen.append(QUALITY)
    return Lenses(lenses={name: Lens(name=name, brief=table[name].brief) for name in chosen})


def _hits(question: str, keywords: Sequence[str]) -> int:
    def is_in(word: str) -> bool:
        stem, is_prefix = re.escape(word.removesuffix("*")), word.endswith("*")
        # A word's edges are slow to compile, so the bare word is looked for first.
        patterns = stem, whole(stem if is_prefix else f"{stem}s?", prefix=is_prefix)
        return all(re.search(pattern, question, re.IGNORECASE) for pattern in patterns)

    return sum(map(is_in, keywords))


def question_key(material: Material) -> str:
    """It ignores case, spacing and final punctuation, and the folders of the context's files."""
    words = unicodedata.normalize("NFC", material.prompt or "").casefold().split()
    question = re.sub(r" (?=[,;:])", "", " ".join(words)).rstrip(" .?!\u2026\u3002\uff1f\uff01")
    files = (f"{file.name.rpartition('/')[2]}\n{file.text.strip()}" for file in material.files)
    pictures = (picture.hash for file in material.files for picture in file.pictures)
    return text_hash("\n".join([question, *sorted([*map(text_hash, files), *pictures])]))
