"""The stand-in's review comments and threads, under the rules that GitHub documents for them."""

import re
import subprocess
from datetime import UTC, datetime

_FIELDS = {"path", "body", "line", "side", "start_line", "start_side"}
_THREADS_A_PAGE = 2  # a server may give fewer than are asked for


def now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Reviews:
    def __init__(self, github):
        self.github = github
        self.comments, self.resolved, self.count = [], set(), 0
        self.permissions = {"lead": "write", "visitor": "read"}
        self.may_resolve = True
        """That takes `contents: write`."""
        self.refused_paths = set()

    def files(self):
        """The pull request's diff: from the merge base, with three lines of context."""
        repo = self.github.root / "o" / "r"
        if not repo.exists():
            return []
        command = ["git", "-C", repo, "diff", "-U3", "-M", f"main...{self.github.head}"]
        diff = subprocess.run(command, capture_output=True, check=True).stdout.decode(
            errors="replace"
        )
        files = []
        for text in diff.split("\ndiff --git ") if diff else ():
            name = text.partition("\n")[0].rpartition(" b/")[2]
            patch = text.partition("\n@@")[2].rstrip("\n")
            files.append({"filename": name, **({"patch": f"@@{patch}"} if patch else {})})
        return files

    def review(self, body):
        assert body["event"] == "COMMENT" and body["body"], "without an event it stays pending"
        assert all(comment.keys() <= _FIELDS for comment in body["comments"])
        for comment in [self.checked(each, body["commit_id"]) for each in body["comments"]]:
            self.add(comment)
        self.count += 1
        return {"id": self.count}

    def checked(self, comment, commit):
        assert commit == self.github.head and 0 < len(comment["body"]) <= 65536
        assert comment["side"] == comment.get("start_side", "RIGHT") == "RIGHT"
        assert ("start_line" in comment) == ("start_side" in comment)
        first, last = comment.get("start_line", comment["line"]), comment["line"]
        assert first < last or "start_line" not in comment, "start_line must precede line"
        patch = {file["filename"]: file for file in self.files()}[comment["path"]]["patch"]
        hunks = [(int(a), int(n or 1)) for a, n in re.findall(r"(?m)^@@ \S+ \+(\d+),?(\d*)", patch)]
        assert any(a <= first and last < a + n for a, n in hunks), "line must be part of the diff"
        assert comment["path"] not in self.refused_paths
        return comment

    def add(self, comment, login=None):
        user = {"login": login or self.github.login}
        self.comments.append(
            {**comment, "id": len(self.comments) + 1, "user": user, "created_at": now()}
        )
        return self.comments[-1]

    def reply(self, to, body, login):
        return self.add({"body": body, "in_reply_to_id": to["id"]}, login)

    def graphql(self, query, variables):
        assert set(re.findall(r"\$(\w+)", query)) == set(variables)
        if "viewer" in query:
            return {"data": {"viewer": {"login": self.github.login}}}
        tops = [comment["id"] for comment in self.comments if "in_reply_to_id" not in comment]
        if found := re.search(r"((?:un)?resolveReviewThread)\(input: \{threadId: \$id\}\)", query):
            if self.github.read_only or not self.may_resolve:
                return {
                    "data": {found[1]: None},
                    "errors": [{"type": "FORBIDDEN", "message": "No."}],
                }
            thread = int(variables["id"].removeprefix("PRRT_"))
            assert thread in tops
            (self.resolved.discard if found[1].startswith("un") else self.resolved.add)(thread)
            return {"data": {found[1]: {"thread": {"id": variables["id"]}}}}
        assert (variables["owner"], variables["name"], variables["number"]) == ("o", "r", 7)
        assert all(1 <= int(count) <= 100 for count in re.findall(r"first: (\d+)", query))
        end = int(variables["after"] or 0) + _THREADS_A_PAGE
        nodes = [
            {"id": f"PRRT_{n}", "comments": {"nodes": [{"fullDatabaseId": str(n)}]}}
            for n in tops[end - _THREADS_A_PAGE : end]
        ]
        threads = {
            "pageInfo": {"hasNextPage": end < len(tops), "endCursor": str(end)},
            "nodes": nodes,
        }
        return {"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}
