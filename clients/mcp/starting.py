"""The tools that start a run. Each hands it to a process of its own, and returns."""

import asyncio
from abc import abstractmethod
from typing import Annotated, Any

from pydantic import Field

from council.clients import orders
from council.clients.mcp.guards import (
    ceiling,
    empty_folder,
    input_path,
    is_unapproved,
    keep_secrets,
)
from council.clients.mcp.reporting import report
from council.clients.mcp.tool import RunName, Texts, Tool, ToolCall
from council.inputs.material import GitChange, Source
from council.rules.secrets import Policy
from council.schemas.calls import Effort
from council.schemas.errors import CouncilError
from council.schemas.events import RunStarted
from council.schemas.limits import MAX_TURNS
from council.schemas.mcp import RunReport
from council.schemas.requests import File, Options, Positive
from council.schemas.scales import Intent

Minutes = Annotated[float, Field(gt=0, le=24 * 60)]


class _Paid(Tool):
    EFFECT = "spends"

    max_cost: Positive | None = None
    """A ceiling in US dollars. It can only lower the user's own."""
    out_dir: str | None = None
    """A new or empty folder for the run's files. By default none are written."""


class _Sending(_Paid):
    redact_secrets: bool = False
    """Replace tokens and keys in the material. Otherwise any of them refuses the run."""

    @property
    def secrets(self) -> Policy:
        return "redact" if self.redact_secrets else "refuse"


class _Start(_Sending):
    council: str | None = None
    """A preset bench, in place of naming models."""
    encoding: str | None = None
    """That of the files which are not UTF-8, such as cp1250. By default it is guessed."""
    repo: str | None = None
    """The absolute path of a repository or folder that the models may search and read. It finds
    faults outside a diff, sends what they read to their providers, and costs several times more."""
    exclude: Texts = []
    """Globs of paths to keep from the models."""
    include: Texts = []
    """Globs of the only paths to take from folders and diffs."""
    max_turns: Annotated[int, Field(ge=1, le=MAX_TURNS)] | None = None
    """With `repo`, the most turns of a seat (12)."""
    effort: Effort | None = None
    """How hard every model thinks."""
    efforts: dict[str, Effort] = {}
    """The same by seat, or for `chair`."""
    pictures: bool = False
    """Also send those in folders, Markdown files and PDFs. They are not scanned for secrets."""
    tag: str | None = None
    run_id: str | None = None
    """Name the run. Repeating the call then joins it, and pays for nothing twice."""
    require_approval: bool = False
    """Hold the result until a person approves it. No tool can."""

    @abstractmethod
    def order(self, **shared: Any) -> orders.Order: ...

    async def work(self, call: ToolCall) -> RunReport:
        session = call.council.session
        options = Options(
            max_cost=ceiling(self.max_cost, session.settings.config().max_cost),
            require_approval=self.require_approval,
            max_turns=self.max_turns,
            effort=self.effort,
            efforts=self.efforts,
        )
        joins = self.run_id is not None and bool(
            await asyncio.to_thread(session.store.events, self.run_id, RunStarted)
        )
        order = self.order(
            council=self.council,
            options=options,
            out_dir=None if joins else empty_folder(self.out_dir),
            write_folder=False,
            encoding=self.encoding,
            pictures=self.pictures,
            repo=None if self.repo is None else input_path(self.repo),
            exclude=self.exclude,
            include=self.include,
            tag=self.tag,
            run_id=self.run_id,
            secrets=self.secrets,
        )
        run = await call.council.start(order, detach=True)
        if joins:
            call.remarks.notify(f"Run {run.id} existed. It keeps its ceiling and its folder.")
        return await report(run, call.remarks)


class _Material(Tool):
    files: Texts = []
    """Absolute paths of files and folders. Without `repo`, the models see nothing else."""
    text: str | None = None
    """Material that is in no file."""

    def sources(self) -> list[Source]:
        typed = [] if self.text is None else [File(name="text", text=self.text)]
        return [*map(input_path, self.files), *typed]


class _Bench(Tool):
    models: Texts = []
    """Each as vendor/model or an alias. Leave it out for the user's own bench."""


class _Chaired(_Bench):
    chair: str | None = None
    """The model that has the last word."""


class _Change(_Material):
    diff_repo: str | None = None
    """A git repository, whose uncommitted change is added to the material."""
    diff_base: str | None = None
    """Add everything since this branch or commit."""
    staged: bool = False
    """Add the staged change."""

    def with_change(self, repo: str | None = None) -> list[Source]:
        if not (self.diff_repo is not None or self.diff_base or self.staged):
            return self.sources()
        folder = repo if self.diff_repo is None else self.diff_repo
        top = None if folder is None else input_path(folder)
        return [*self.sources(), GitChange(self.diff_base or None, self.staged, top)]


class ReviewTool(_Start, _Chaired, _Change):
    """Have several models review a plan, a diff or any text, judge each other blind, and give a
    verdict. It costs money and takes minutes: it returns a run id for council_wait."""

    NAME = "council_run"

    prompt: str | None = None
    """What to look at; with intent `task`, the work to do."""
    since: RunName | None = None
    """An earlier review, or `last` for the last one of this branch. Only what has changed since
    is reviewed and paid for, and its findings are followed up. Use it after every fix."""
    full: bool = False
    """With `since`, review every file again."""
    split: bool | None = None
    """Review material that is too large for one reader in parts. It costs in proportion."""
    intent: Intent = "review"
    debate: bool | None = None
    """Disputed findings go back to their raisers for one round."""
    critic: str | None = None
    """The one model of the bench that gets an adversarial brief."""
    lenses: Texts = []
    """A field of expertise for each seat."""
    research: bool = False
    """With intent `task`, the seats can search the web."""

    def order(self, **shared: Any) -> orders.Order:
        own = {"models", "chair", "prompt", "intent", "debate", "critic", "lenses", "research"}
        own |= {"since", "full", "split"}
        return orders.Review(
            files=self.with_change(self.repo), **self.model_dump(include=own), **shared
        )


class StressTestTool(_Start, _Chaired):
    """Test a recommendation through five lenses before it is acted on. It costs money, and
    returns a run id for council_wait."""

    NAME = "council_stress_test"

    advice: str
    """The recommendation, as text."""
    source: str | None = None
    """The decision and the facts that it rests on, as text."""
    source_file: str | None = None
    """The same, as an absolute path."""
    force: bool = False
    """Convene even if nothing in the advice calls for it."""
    lenses: Texts = []
    """In place of the usual five. Each is `Name` or `Name: what to look for`."""

    def order(self, **shared: Any) -> orders.Order:
        if bool(self.source) == bool(self.source_file):
            message = "A stress test takes exactly one source."
            raise CouncilError("BAD_ARGS", message, "Give either source or source_file.")
        typed = File(name="text", text=self.source or "")
        return orders.StressTest(
            source=input_path(self.source_file) if self.source_file else typed,
            advice=File(name="text", text=self.advice),
            **self.model_dump(include={"models", "chair", "force", "lenses"}),
            **shared,
        )


class DecideTool(_Start, _Chaired, _Material):
    """Put a question to specialists, and get a recommendation with the dissent. It costs money,
    and returns a run id for council_wait."""

    NAME = "council_decide"

    question: str
    specialists: Texts = []
    """By default, chosen from the question."""
    deep: bool = False
    """Adds rebuttal rounds, a tie-break and an audit."""
    research: bool = False
    """With `deep`, search before the specialists answer."""
    evidence: Texts = []
    """Absolute paths of files and folders to search."""
    fresh: bool = False
    """Decide anew, even if this question was decided lately."""

    def order(self, **shared: Any) -> orders.Order:
        own = {"models", "chair", "question", "specialists", "deep", "research", "fresh"}
        return orders.Decide(
            context=self.sources(),
            evidence=[input_path(path) for path in self.evidence],
            **self.model_dump(include=own),
            **shared,
        )


class _Question(Tool):
    prompt: str
    fold: bool = False
    """Give a short summary as the result, and keep the whole answer for council_read."""


class FanoutTool(_Start, _Bench, _Material, _Question):
    """Send one prompt to several models, with no judging. It costs money, and returns a run id
    for council_wait."""

    NAME = "council_fanout"

    def order(self, **shared: Any) -> orders.Order:
        own = self.model_dump(include={"models", "prompt", "fold"})
        return orders.Fanout(context=self.sources(), **own, **shared)


class AskTool(_Start, _Material, _Question):
    """Get a second opinion from one model. It costs money, and returns a run id for
    council_wait."""

    NAME = "council_ask"

    model: str | None = None
    """As vendor/model or an alias. Leave it out for the user's own choice."""

    def order(self, **shared: Any) -> orders.Order:
        models = [self.model] if self.model else []
        return orders.Ask(
            context=self.sources(), models=models, prompt=self.prompt, fold=self.fold, **shared
        )


class ContinueTool(_Sending, _Change, _Question):
    """Ask a follow-up of an ended run's chair, or of the models that answered it. It costs money,
    and returns a new run id for council_wait."""

    NAME = "council_continue"

    run: RunName

    async def work(self, call: ToolCall) -> RunReport:
        earlier = await call.council.attach(self.run)
        if is_unapproved((await earlier.view()).state):  # or the chair could just repeat the draft
            raise CouncilError(
                "BAD_ARGS",
                f"Run {earlier.id} needs a person's approval, and has none.",
                "Only an approved run can be continued. Tell the user.",
            )
        kept, configured = earlier.request.options, call.council.session.settings.config().max_cost
        max_cost = ceiling(self.max_cost, configured, kept.max_cost)
        run = await call.council.follow_up(
            earlier,
            self.prompt,
            context=self.with_change(),
            fold=self.fold,
            options=kept.model_copy(update={"max_cost": max_cost, "require_approval": False}),
            secrets=self.secrets,
            out_dir=empty_folder(self.out_dir),
            detach=True,
        )
        return await report(run, call.remarks)


class Retry(_Paid):
    """Mend a degraded, failed or aborted run with a linked one, which pays only for the calls
    that are missing or changed. It costs money, and returns a new run id for council_wait."""

    NAME = "council_retry"

    run: RunName
    chair: str | None = None
    """Another model to have the last word."""
    fallback: dict[str, str] = {}
    """From a seat, to the model that takes it over if it dies again."""
    max_output_tokens: Annotated[int, Field(ge=16)] | None = None
    """The cap on each reply, reasoning included."""
    efforts: dict[str, Effort] = {}
    """A new effort by seat, or for `chair`. Such a seat is asked, and paid, again."""
    timeout: Minutes | None = None
    """The longest that one call may take, in minutes."""
    backstop: Positive | None = None
    """The longest that a call may stay silent, in seconds."""
    patience: Minutes | None = None
    """How long to wait out a provider's outage, in minutes."""
    grace: Positive | None = None
    """How long stragglers get once the run's quorum is in, in seconds."""
    out_dir: str | None = None
    """A new or empty folder for its files. By default, one beside the earlier run's, if any."""

    async def work(self, call: ToolCall) -> RunReport:
        earlier = await call.council.attach(self.run)
        kept, configured = earlier.request.options, call.council.session.settings.config().max_cost
        keep_secrets(earlier.request, [*filter(None, [self.chair]), *self.fallback.values()])
        given = {
            "max_cost": ceiling(self.max_cost, configured, kept.max_cost),
            "fallbacks": kept.fallbacks | self.fallback,
            "efforts": kept.efforts | self.efforts,
            "max_output_tokens": self.max_output_tokens,
            "timeout_seconds": self.timeout and self.timeout * 60,
            "backstop_seconds": self.backstop,
            "patience_seconds": self.patience and self.patience * 60,
            "grace_seconds": self.grace,
        }
        run = await call.council.retry(
            earlier,
            chair=self.chair,
            options=kept.model_copy(update={name: v for name, v in given.items() if v}),
            out_dir=empty_folder(self.out_dir),
            beside=True,
            detach=True,
        )
        return await report(run, call.remarks)
