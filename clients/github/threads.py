"""Keeps one review comment for each finding: posts it once, and resolves it when it is settled."""

import re
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote

from council.clients.github import page
from council.clients.github.rest import Rest, Undelivered, is_by
from council.projections.reports.points import Point
from council.rules.places.diffs import numbered_lines
from council.rules.review.fixes import fix_support, usable_fix
from council.rules.text.hashing import text_hash
from council.schemas.verdict import Verdict, VerdictFinding

_A_REVIEW = 30
_SETTLED = re.compile(r"\A(<!--.*-->\n)(?:\*\*(Fixed|Dismissed)\.\*\*\n\n)?")
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id comments(first: 1) { nodes { fullDatabaseId } } } } } } }"""
_SETTLE = "mutation($id: ID!) { %s(input: {threadId: $id}) { thread { id } } }"


def key_of(finding: VerdictFinding) -> str:
    """With the claim, since a later finding on the same words may be another point."""
    return text_hash(f"{finding.fingerprint}\n{finding.claim}")[:16]


class Threads:
    def __init__(self, rest: Rest, name: str) -> None:
        self.rest, self.name = rest, name
        self._path = f"pulls/{rest.job.pull.number}"
        self.comments: list[dict[str, Any]] = list(rest.pages(f"{self._path}/comments"))
        marker = re.compile(r"(\w+)".join(map(re.escape, self._marker("\0").split("\0"))))
        marked = [(found[1], c) for c in self.comments if (found := marker.match(c["body"] or ""))]
        login = rest.login() if marked else ""
        self.ours = {
            key: comment
            for key, comment in reversed(marked)
            if is_by(comment["user"], login) and not comment.get("in_reply_to_id")
        }
        """By the key of their finding."""

    def _marker(self, key: str) -> str:
        return f"<!-- durable-council {quote(self.name)} finding {key} -->"

    def post(self, points: list[Point]) -> None:
        """What the judges rejected, and what is on no line of the diff, stays in the summary."""
        due = [p for p in points if not any(key_of(member) in self.ours for member in p.members)]
        due = [point for point in due if point.places and point.finding.tier != "Disputed"]
        hunks = dict(self._hunks()) if due else {}
        comments = [comment for point in due if (comment := self._comment(point, hunks))]
        commit = {"commit_id": self.rest.job.pull.head.sha}
        for start in range(0, len(comments), _A_REVIEW):
            batch = comments[start : start + _A_REVIEW]
            body = f"New findings of the council on `{self.rest.job.pull.head.sha[:12]}`."
            review = commit | {"event": "COMMENT", "body": body, "comments": batch}
            try:
                self.rest.call("POST", f"{self._path}/reviews", review, repeatable=False)
            except Undelivered as error:
                if error.status != 422:
                    raise
                self._post_each([commit | comment for comment in batch])

    def _post_each(self, comments: list[dict[str, Any]]) -> None:
        """GitHub refuses a whole review for one comment, and does not say for which."""
        refusal = None
        for comment in comments:
            try:
                self.rest.call("POST", f"{self._path}/comments", comment, repeatable=False)
            except Undelivered as error:
                if (refusal := error).status != 422:
                    raise
        if refusal:
            raise refusal

    def _hunks(self) -> Iterator[tuple[tuple[str, int], object]]:
        """The lines that take a comment, each with its hunk. They are those of GitHub's diff."""
        for file in self.rest.pages(f"{self._path}/files"):
            for line in numbered_lines("", f"--- a/x\n+++ b/x\n{file.get('patch', '')}"):
                if line.hunk and line.side != "-":
                    yield (file["filename"], line.number), line.hunk

    def _comment(self, point: Point, hunks: dict[tuple[str, int], object]) -> dict[str, Any] | None:
        def comment(path: str, first: int, last: int, body: str) -> dict[str, Any]:
            span = {"start_line": first, "start_side": "RIGHT"} if first < last else {}
            body = f"{self._marker(key_of(point.finding))}\n{body}"
            return {"path": path, "line": last, "side": "RIGHT", **span, "body": body}

        def is_in_a_hunk(path: str, first: int, last: int) -> bool:
            return (path, first) in hunks and hunks[path, first] is hunks.get((path, last))

        best = max(
            point.members, key=lambda finding: (bool(usable_fix(finding)), fix_support(finding))
        )
        fix = usable_fix(best) if fix_support(best) > 0 else None
        if fix and is_in_a_hunk(fix.file, fix.line, last := fix.line + len(fix.before) - 1):
            return comment(fix.file, fix.line, last, page.inline(point, fix, is_on_its_lines=True))
        for place in point.places:
            lines = [n for n in range(place.line, place.end_line + 1) if (place.file, n) in hunks]
            if lines:
                first = lines[0] if is_in_a_hunk(place.file, lines[0], lines[-1]) else lines[-1]
                return comment(place.file, first, lines[-1], page.inline(point, fix))
        return None

    def settle(self, verdict: Verdict, fixed: Collection[str]) -> bool:
        """Marks and resolves what is fixed or dismissed, and reopens what no longer is. A mark is
        made once, so a thread that a person reopens stays open. False if it may not resolve."""
        states: dict[str, str | None] = dict.fromkeys(fixed, "Fixed")
        for finding in verdict.findings:
            dismissed = "Dismissed" if finding.decision == "denied" else None
            states[key_of(finding)] = "Fixed" if finding.progress == "fixed" else dismissed
        due = [
            (comment, states[key])
            for key, comment in self.ours.items()
            if key in states
            and (mark := _SETTLED.match(comment["body"]))
            and mark[2] != states[key]
        ]
        threads, may_resolve = dict(self._thread_ids()) if due else {}, True
        for comment, state in due:
            if may_resolve and (thread := threads.get(str(comment["id"]))):
                mutation = "resolveReviewThread" if state else "unresolveReviewThread"
                may_resolve = self.rest.graphql(_SETTLE % mutation, id=thread) is not None
            body = _SETTLED.sub(rf"\1**{state}.**\n\n" if state else r"\1", comment["body"])
            self.rest.call("PATCH", f"pulls/comments/{int(comment['id'])}", {"body": body})
        return may_resolve

    def _thread_ids(self) -> Iterator[tuple[str, str]]:
        """By the id of each thread's first comment."""
        owner, _, name = self.rest.job.repository.partition("/")
        where, after = {"owner": owner, "name": name, "number": self.rest.job.pull.number}, None
        while data := self.rest.graphql(_THREADS, **where, after=after):
            threads = data["repository"]["pullRequest"]["reviewThreads"]
            for thread in threads["nodes"]:
                yield from (
                    (c["fullDatabaseId"], thread["id"]) for c in thread["comments"]["nodes"]
                )
            if not threads["pageInfo"]["hasNextPage"]:
                return
            after = threads["pageInfo"]["endCursor"]
