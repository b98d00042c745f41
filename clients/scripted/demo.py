"""`council demo`: an example from examples/, and a server that answers it from a script."""

import json
import re
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from council.clients.evaluation.trees import commit_trees
from council.clients.orders import Decide, Draft, Order, Review, StressTest
from council.clients.scripted.server import Answer, Request, ScriptedServer
from council.rules.models.seats import lens_id
from council.schemas.config import Config, ProviderConfig
from council.schemas.requests import File, Options
from council.store.store import Store

_PROVIDER = "scripted"
_CHAIR = "dune"
_FINDING_KEYS = ("severity", "claim", "location", "rationale", "quote", "evidence")


@dataclass(frozen=True, kw_only=True)
class _Scripted(Order):
    """Nothing of the user's enters it: no config, no precedent, and nothing from their ledger."""

    order: Order

    def draft(self, store: Store | None, config: Config) -> Draft:
        return replace(self.order.draft(None, Config()), scripted=True)


def demo_order(
    example: str,
    out_dir: str | None,
    *,
    require_approval: bool = False,
    scratch: Path | None = None,
) -> Order:
    """The `repo` example needs `scratch`: an empty folder that lasts until the run has started."""

    def file(name: str) -> File:
        return File(name=name, text=_example(example, name))

    script = _script(example)
    order: Order | None = None
    models = [f"{_PROVIDER}/{seat}" for seat in script.get("models") or script["seats"]]
    bench: dict[str, Any] = {"models": models, "chair": f"{_PROVIDER}/{_CHAIR}"}
    if example == "stress-test":
        order = StressTest(source=file("source.md"), advice=file("advice.md"), **bench)
    elif example == "decide":
        context, evidence = file("context.md"), file("evidence/load-test.md")
        order = Decide(question=script["question"], context=context, evidence=evidence, **bench)
    elif example == "repo":
        assert scratch
        trees = Path(str(files("council") / "examples" / example))
        change = commit_trees(trees, script["message"], scratch, script["branch"])
        order = Review(files=change, **bench)
    return _Scripted(
        order=order or Review(files=file("plan.md"), **bench),
        options=Options(require_approval=require_approval),
        out_dir=out_dir,
        repo=scratch if example == "repo" else False,
        **bench,
    )


@contextmanager
def demo_providers() -> Iterator[dict[str, ProviderConfig]]:
    review, repo = _script("review"), _script("repo")
    replies = _script("stress-test")["replies"] | _script("decide")["replies"]

    def answer(request: Request) -> Answer:
        script = repo if repo["file"] in request.prompt else review
        if calls := _calls(script, request):
            return Answer("", calls=calls, first_token_delay=0.4, duration=0.3)
        data = _decision_reply(replies, request) or _review_reply(script, request)
        text = f"```json\n{json.dumps(data, indent=2, ensure_ascii=False)}\n```"
        pace = zlib.crc32(text.encode()) % 5 / 10  # so that the seats finish apart
        return Answer(text, first_token_delay=0.2 + pace / 2, duration=0.5 + pace)

    with ScriptedServer(answer, models=[*review["seats"], _CHAIR]) as server:
        yield {_PROVIDER: ProviderConfig(url=f"{server.url}/v1")}


def _calls(script: dict[str, Any], request: Request) -> list[tuple[str, dict[str, Any]]]:
    """They depend on the request alone, so that a new server can take a resumed run up."""
    if not request.tools:
        return []
    turns = script["seats"][request.model]["checks" if _shown(request) else "reads"]
    calls = [dict(call) for call in turns[request.turn - 1]] if request.turn <= len(turns) else []
    return [(call.pop("tool"), call) for call in calls]


def _shown(request: Request) -> dict[str, str]:
    """The id of each finding that is put to a judge or the chair, by its claim."""
    listed = re.findall(r"^([A-Z]\d+) \[\w+\] (.*)", request.prompt, re.M)
    return {claim: id_ for id_, claim in listed}


def _decision_reply(replies: dict[str, Any], request: Request) -> Any:
    """Each stage is known by a field of the schema that it asks for."""
    asked = (request.schema or {}).get("properties", {})
    if "assessment" in asked or "position" in asked:
        lens = lens_id(re.findall(r'<council-lens name="([^"]+)"', request.prompt)[-1])
        return replies["assessment" if "assessment" in asked else "opinion"][lens]
    if "critiques" in asked:
        peer = dict(replies["peer"])
        labels = asked["critiques"]["items"]["properties"]["id"]["enum"]
        critique = peer.pop("critique")
        return {"critiques": [{"id": label, "critique": critique} for label in labels], **peer}
    if "delta" in asked:
        return replies["resolution"]
    return replies["synthesis"] if "openRisk" in asked else None


def _example(example: str, name: str) -> str:
    return (files("council") / "examples" / example / name).read_text(encoding="utf-8")


def _script(example: str) -> dict[str, Any]:
    return tomllib.loads(_example(example, "script.toml"))


def _review_reply(script: dict[str, Any], request: Request) -> dict[str, Any]:
    """Labels are dealt anew for each run, so findings are recognised by their claims."""
    shown, seats = _shown(request), script["seats"]
    if not shown:
        seat = seats[request.model]
        findings = [{k: f[k] for k in _FINDING_KEYS if k in f} for f in seat["findings"]]
        return {
            "overall": seat["overall"],
            "findings": [{"id": n, **f} for n, f in enumerate(findings, 1)],
        }
    findings = [f for seat in seats.values() for f in seat["findings"] if f["claim"] in shown]
    ids = {finding["key"]: shown[finding["claim"]] for finding in findings}
    if "verdict" in (request.schema or {}).get("properties", {}):
        chair = dict(script["chair"])
        return {"mustFix": [ids[key] for key in chair.pop("must_fix")], **chair}
    return {
        "ranking": [
            f"Review {ids[seats[author]['findings'][0]['key']][0]}"
            for author in seats[request.model]["prefers"]
        ],
        "adjudications": [
            {
                "id": ids[finding["key"]],
                **_vote(*finding["votes"][request.model]),
                "duplicateOf": ids.get(finding.get("same")),
            }
            for finding in findings
        ],
    }


def _vote(verdict: str, reason: str, *evidence: str) -> dict[str, Any]:
    return {"verdict": verdict, "reason": reason, **({"evidence": evidence} if evidence else {})}
