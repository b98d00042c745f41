"""`council demo`: an example from examples/, and a server that answers it from a script."""

import json
import re
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from council.clients.orders import Decide, Draft, Order, Review, StressTest
from council.clients.scripted.server import Answer, Request, ScriptedServer
from council.rules.models.seats import lens_id
from council.schemas.config import Config, ProviderConfig
from council.schemas.requests import File, Options
from council.store.store import Store

_PROVIDER = "scripted"
_CHAIR = "dune"
_FINDING_KEYS = ("severity", "claim", "location", "rationale", "quote")


@dataclass(frozen=True, kw_only=True)
class _Scripted(Order):
    """Nothing of the user's enters it: no config, no precedent, and nothing from their ledger."""

    order: Order

    def draft(self, store: Store | None, config: Config) -> Draft:
        return replace(self.order.draft(None, Config()), scripted=True)


def demo_order(example: str, out_dir: str | None, *, require_approval: bool = False) -> Order:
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
    return _Scripted(
        order=order or Review(files=file("plan.md"), **bench),
        options=Options(require_approval=require_approval),
        out_dir=out_dir,
        **bench,
    )


@contextmanager
def demo_providers() -> Iterator[dict[str, ProviderConfig]]:
    review = _script("review")
    replies = _script("stress-test")["replies"] | _script("decide")["replies"]

    def answer(request: Request) -> Answer:
        data = _decision_reply(replies, request) or _review_reply(review, request)
        text = f"```json\n{json.dumps(data, indent=2, ensure_ascii=False)}\n```"
        pace = zlib.crc32(text.encode()) % 5 / 10  # so that the seats finish apart
        return Answer(text, first_token_delay=0.2 + pace / 2, duration=0.5 + pace)

    with ScriptedServer(answer, models=[*review["seats"], _CHAIR]) as server:
        yield {_PROVIDER: ProviderConfig(url=f"{server.url}/v1")}


def _decision_reply(replies: dict[str, Any], request: Request) -> Any:
    """Each stage is known by a field of the schema that it asks for."""
    asked = (request.schema or {})["properties"]
    if "assessment" in asked or "position" in asked:
        lens = lens_id(re.findall(r'<council-lens name="([^"]+)"', request.prompt)[-1])
        return replies["assessment" if "assessment" in asked else "opinion"][lens]
    if "critiques" in asked:
        peer, labels = (
            dict(replies["peer"]),
            asked["critiques"]["items"]["properties"]["id"]["enum"],
        )
        critique = peer.pop("critique")
        return {"critiques": [{"id": label, "critique": critique} for label in labels], **peer}
    return (
        replies["resolution"]
        if "delta" in asked
        else replies["synthesis"]
        if "openRisk" in asked
        else None
    )


def _example(example: str, name: str) -> str:
    return (files("council") / "examples" / example / name).read_text(encoding="utf-8")


def _script(example: str) -> dict[str, Any]:
    return tomllib.loads(_example(example, "script.toml"))


def _review_reply(script: dict[str, Any], request: Request) -> dict[str, Any]:
    """Labels are dealt anew for each run, so findings are recognised by their claims."""
    asked, seats = (request.schema or {})["properties"], script["seats"]
    if "findings" in asked:
        seat = seats[request.model]
        findings = [{key: found[key] for key in _FINDING_KEYS} for found in seat["findings"]]
        return {
            "overall": seat["overall"],
            "findings": [{"id": n, **f} for n, f in enumerate(findings, 1)],
        }
    shown = {
        claim: id_ for id_, claim in re.findall(r"^([A-Z]\d+) \[\w+\] (.*)", request.prompt, re.M)
    }
    findings = [f for seat in seats.values() for f in seat["findings"] if f["claim"] in shown]
    ids = {finding["key"]: shown[finding["claim"]] for finding in findings}
    if "verdict" in asked:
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
                "verdict": finding["votes"][request.model][0],
                "reason": finding["votes"][request.model][1],
                "duplicateOf": ids.get(finding.get("same")),
            }
            for finding in findings
        ],
    }
