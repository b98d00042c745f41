"""The tool that writes fixes. An agent can write only those that a person has accepted."""

from council.clients.mcp.shaping import BODY_CHARACTERS
from council.clients.mcp.tool import RunName, Texts, Tool, ToolCall
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.mcp import AppliedFixes


class ApplyTool(Tool):
    """Write the fixes of the findings that a person has accepted into the reviewed files: all of
    them, or none. It calls no model, and commits nothing."""

    NAME = "council_apply"
    EFFECT = "ends"

    run: RunName
    ids: Texts = []
    """Only these of the accepted findings."""
    dry_run: bool = False
    """Show the changes, and write nothing. Any finding may then be named."""

    async def work(self, call: ToolCall) -> AppliedFixes:
        run = await call.council.attach(self.run)
        accepted = {f.id for f in (await run.verdict()).findings if f.decision == "accepted"}
        if not self.dry_run and (others := [name for name in self.ids if name not in accepted]):
            raise CouncilError(
                "BAD_ARGS",
                f"No person has accepted {one_line(', '.join(others), 200)}.",
                f"Ask the user to run `council triage {run.id}`, or `council apply` themselves.",
            )
        applied = await run.apply(self.ids, dry_run=self.dry_run)
        for name, why in applied.passed_over.items():
            call.remarks.notify(f"{name} is accepted, but {why}.")
        changes = [
            f"{'+'.join(fix.ids)} {fix.path}\n{'Already made.' if fix.was_there else fix.diff}"
            for fix in applied.fixes
        ]
        shown = call.remarks.quote(
            "\n\n".join(changes), "changes", BODY_CHARACTERS, "See git diff."
        )
        return AppliedFixes(run_id=run.id, written=not self.dry_run, changes=shown)
