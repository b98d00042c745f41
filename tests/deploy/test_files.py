"""The deployment files agree with the product. Their own formats are for their own validators."""

import json
import os
import re
import tomllib
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest
import yaml

from council.clients.cli.main import build_app
from council.schemas import events as e
from council.schemas.calls import FaultKind
from council.schemas.losses import Loss
from council.schemas.usage import Tokens
from council.store.store import Store
from council.worker.config.reading import read_config
from council.worker.telemetry.attach import attach_telemetry
from council.worker.telemetry.follower import stop_following
from deploy.local.relay import samples
from tests.support.otlp import http_receiver
from tests.support.trails import Story

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
VALUES = {
    "status": {*get_args(e.RunEnd)},
    "outcome": {"answered", *get_args(FaultKind)},
    "kind": {*get_args(Loss.model_fields["kind"].annotation)},
    "type": {*Tokens.model_fields},
}


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


@pytest.fixture
def emitted(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    with http_receiver() as receiver, closing(Store(f"sqlite:///{tmp_path}/store.db")) as store:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        attach_telemetry(store)
        story, loss = Story(store), Loss(kind="info", channel="c", what="", why="", effect="")
        story.tell(*story.whole(), story.event(e.LossRecorded, loss=loss))
        story.tell(story.call(ask=1), story.receipt(ask=1, reused_from="another"))
        story.tell(story.event(e.TurnEnded, number=1))
        stop_following(store)
    return receiver.metrics


def test_every_metric_label_and_value_that_is_queried_is_emitted(emitted):
    labels = {name: set(labels) for metric in emitted for name, labels, _ in samples(metric)}
    panels = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]
    (alerts,) = load("monitoring/alerts.yaml")["groups"]
    queries = [target for panel in panels for target in panel["targets"]] + alerts["rules"]
    for query in (query for query in queries if not query["expr"].startswith("up{")):
        expression = query["expr"]
        (name,) = set(re.findall(r"council_\w+", expression))
        matchers = re.findall(r'(\w+)=~?"([^"]*)"', expression)
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \(([^)]*)\)", expression)))
        shown = re.findall(r"\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", str(query))
        assert {*grouped, *dict(matchers)} <= labels[name], expression
        assert set(shown) <= set(grouped), expression
        assert all(set(values.split("|")) <= VALUES[key] for key, values in matchers), expression


def test_every_metric_is_in_the_manual(emitted):
    listed = re.findall(r"^\| `(council\.[\w.]+)` \| [ch]", _metrics_section(), re.MULTILINE)
    assert sorted(listed) == sorted(metric.name for metric in emitted)


def _metrics_section():
    return (ROOT / "docs/telemetry.md").read_text().partition("## Metrics")[2]


def test_workers_get_real_flags_and_time_to_drain():
    compose = load("compose.yaml")["services"]["worker"]
    pod = load("kubernetes/worker.yaml")["spec"]["template"]["spec"]
    for words, grace in [
        (compose["command"], int(compose["stop_grace_period"].removesuffix("s"))),
        (pod["containers"][0]["args"], pod["terminationGracePeriodSeconds"]),
    ]:
        _, bound, _ = build_app().parse_args(words)
        assert grace >= bound.arguments["drain"] + 45
    assert read_config(DEPLOY / "config.toml").limits


def test_the_image_is_given_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    needed = {*project["tool"]["hatch"]["build"]["only-include"], project["project"]["readme"]}
    assert needed <= set(allowed)
