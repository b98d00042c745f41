"""A scripted bench. It answers every stage sensibly, until a test says otherwise."""

import json
import re
from collections import defaultdict

from council.clients.scripted.server import Answer, Raw

PLAN = """# Cache plan

Entries never expire.
The cache is written before the database.
Nobody is paged when it fails.
"""
QUOTES = ["Entries never expire.", "written before the database"]
_STAGES = {
    "review the material": "review",
    "do the task": "review",
    "judge the other": "judge",
    "answer your critics": "defence",
    "check the earlier findings": "recheck",
    "vote again": "revote",
    "chair the council": "chair",
    "stress-test the advice": "advisor",
    "critique the advisors": "peer",
    "resolve the stress test": "chairman",
    "advise as a specialist": "specialist",
    "answer the other specialists": "rebuttal",
    "synthesise": "synthesis",
    "settle one fact": "follow-up",
    "correct the synthesis": "correction",
    "break the tie": "moderator",
    "audit": "audit",
}


def stage_of(request):
    _, has_job, job = request.prompt.rpartition("# Your job: ")
    if not has_job or "# A follow-up" in job:
        return "answer-repair" if "# Your reply could not be read" in job else "answer"
    stage = next((name for words, name in _STAGES.items() if job.startswith(words)), job[:24])
    return f"{stage}-repair" if "# Your reply could not be read" in job else stage


def fenced(data, prose="Here is my answer."):
    return f"{prose}\n\n```json\n{json.dumps(data)}\n```"


def finding(claim, **more):
    fields = {"id": 1, "severity": "major", "location": "the plan", "rationale": "It will hurt."}
    return fields | {"claim": claim} | more


def review(*claims):
    return fenced({"overall": "Risky.", "findings": [finding(claim) for claim in claims]})


def due(request):
    """The ids that the prompt asks about."""
    job = request.prompt.rpartition("# Your job: ")[2]
    listed = re.search(
        r"(?:every one:|for each of|on each of) ((?:(?:R\d+)?[A-Z]\d+(?:, )?)+)", job
    )
    return listed[1].split(", ") if listed else []


def labels(request):
    return re.findall(r'<council-review name="([^"]+)">', request.prompt)


def claims(request):
    return dict(re.findall(r"^((?:R\d+)?[A-Z]\d+) \[\w+\] (.*)", request.prompt, re.MULTILINE))


def ballot(request, vote=lambda claim: "agree"):
    said = claims(request)
    votes = [{"id": i, "verdict": vote(said[i]), "reason": "I checked."} for i in due(request)]
    return fenced({"ranking": sorted(labels(request)), "adjudications": votes})


def ruling(verdict="Fix these first"):
    return fenced({"synthesis": "Add an expiry.", "questions": ["Who?"], "verdict": verdict})


def lens_of(request):
    return re.findall(r'<council-lens name="([^"]+)">', request.prompt)[-1]


def resolution(**more):
    said = {
        "recommendation": "Go slowly.",
        "confidence": "E1",
        "falsification": "Lag.",
        "delta": "refine",
    }
    return fenced(said | more)


def opinion(position, confidence="High", claims=("One.", "Two.", "Three.")):
    return fenced({"position": position, "claims": claims, "confidence": confidence})


def synthesis(request, agreed=1, disputed=0, recommendation="Do it.", **dispute):
    voices = re.findall(r'<council-opinion name="([^"]+)">', request.prompt)
    return fenced(
        {
            "agreements": [{"point": f"Agreed {n}", "specialists": voices} for n in range(agreed)],
            "disagreements": [
                {"point": f"Disputed {n}", "query": f"cache expiry {n}", **dispute}
                for n in range(disputed)
            ],
            "recommendation": recommendation,
            "confidence": "High",
        }
    )


def refusal(status, message, headers=None, **fields):
    body = json.dumps({"error": {"message": message, **fields}}).encode()
    return Raw(status, body, {"content-type": "application/json", **(headers or {})})


def usual(request):
    match stage_of(request).removesuffix("-repair"):
        case "review":
            # The reversed name marks the author without being scrubbed as one.
            found = [
                finding(f"Point {n} of {request.model[::-1]}.", quote=quote)
                for n, quote in enumerate(QUOTES, 1)
            ]
            return fenced({"overall": "Risky.", "findings": found})
        case "judge":
            return ballot(request)
        case "defence":
            answers = [{"id": i, "action": "defend", "argument": "It holds."} for i in due(request)]
            return fenced({"responses": answers})
        case "revote":
            votes = [{"id": i, "verdict": "agree", "reason": "Convinced."} for i in due(request)]
            return fenced({"revotes": votes})
        case "chair":
            return ruling("Converged" if "Converged" in request.prompt else "Fix these first")
        case "answer":
            return f"The answer of {request.model}."
        case "advisor":
            return fenced(
                {"assessment": f"As the {lens_of(request)}, I doubt it.", "confidence": "E1"}
            )
        case "peer":
            named = re.findall(r'<council-assessment name="([^"]+)">', request.prompt)
            return fenced({"critiques": [{"id": name, "critique": "Thin."} for name in named]})
        case "chairman":
            return resolution()
        case "specialist" | "rebuttal":
            return opinion(f"The {stage_of(request)} view of {lens_of(request)}.")
        case "synthesis" | "follow-up" | "correction":
            return synthesis(request, recommendation=f"Do it, by {stage_of(request)}.")
        case "audit":
            return fenced({"faults": []})
    raise AssertionError(f"no reply for {stage_of(request)}")


class Panel:
    def __init__(self):
        self.usual = usual
        self._once = defaultdict(list)
        self._always = {}

    def once(self, model, stage, *replies):
        """The next replies of a model in a stage: texts, responses, or functions of the request."""
        self._once[model, stage] += replies

    def always(self, model, stage, reply):
        """`*` stands for any model or any stage."""
        self._always[model, stage] = reply

    def reset(self):
        self._once.clear()
        self._always.clear()

    def __call__(self, request):
        model, stage = request.model, stage_of(request)
        keys = [(model, stage), ("*", stage), (model, "*"), ("*", "*")]
        reply = next((self._always[key] for key in keys if key in self._always), self.usual)
        if self._once[model, stage]:
            reply = self._once[model, stage].pop(0)
        reply = reply(request) if callable(reply) else reply
        return Answer(reply) if isinstance(reply, str) else reply
