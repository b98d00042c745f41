"""The order for a review or a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from council.clients.orders.base import Draft, Intake, Order, Sources, listed
from council.clients.orders.home import Home
from council.clients.orders.rounds import go_on
from council.inputs.material import Source
from council.projections.review import learning
from council.rules.review.bench import check_review, seat_bench
from council.rules.review.briefs import Rule, briefs
from council.rules.review.contracts import REVIEW
from council.rules.scoring.model_stats import best_chair
from council.rules.scoring.weights import learn_weights
from council.rules.secrets import redact
from council.rules.text.hashing import text_hash
from council.rules.text.printable import printable
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_SPLIT_BYTES, MIN_PART_KB, MOST_PART_KB
from council.schemas.losses import Loss
from council.schemas.repository import Toolset
from council.schemas.requests import ASIDE, FailOn, File, Material, ReviewSpec
from council.schemas.rounds import ChangeSource, ReviewSource
from council.schemas.scales import Intent
from council.schemas.team import PathRule
from council.store.store import Store

_RECENT_TALLIES = 200  # reading them all would slow every start as the store grows


@dataclass(frozen=True, kw_only=True)
class Review(Order):
    """Reviews, blind cross-review, a tally and a chair's verdict."""

    chair_rule = "off the bench"

    files: Sources = ()
    prompt: str | None = None
    intent: Intent = "review"
    debate: bool | None = None
    critic: str | None = None
    lenses: Sequence[str] = ()
    extra_review: Source | None = None
    fail_on: FailOn | None = None
    research: bool = False
    """A task's seats may search the web and `evidence`."""
    evidence: Sources = ()

    since: str | None = None
    """A run to go on from, or `last` for the last review of this branch."""
    full: bool = False
    """With `since`, every file is reviewed again, and only findings and decisions carry over."""
    branch: str | None = None
    """What `since="last"` goes by, in place of the git branch or the files' paths."""
    split: bool | None = None
    """Material that is larger than a part is reviewed in several."""
    part_size: int | None = None
    """In KB. By default it follows the seats' contexts."""
    team: bool = True
    """Whether the repository's .council.toml and rule files count."""
    rules: Sequence[PathRule] | None = None
    """Given any, or an empty list, the repository's rule files are read even without `repo`."""
    prompt_is_teams: bool = False
    """Then a round keeps an earlier prompt that a person gave."""
    notes: Sequence[Loss] = ()
    """To keep with the run."""

    def draft(self, store: Store | None, config: Config) -> Draft:
        self._check()
        intake = self.intake()
        home = Home.of(self.files, self.wants_repo(config) and (self.repo or True))
        intake.limit = MAX_SPLIT_BYTES if self.split else intake.limit
        intake.notes += self.notes
        material = intake.material(self.files, self.prompt)
        lenses = [intake.words(lens, "a lens") if lens.strip() else "" for lens in self.lenses]
        seats = seat_bench(self.models, self.critic, lenses)
        if not self.chair:
            hint = "Name a model off the bench with --chair, or save one: `council setup --chair`."
            raise CouncilError("BAD_ARGS", "The council has no chair.", hint)
        extra = self.extra_review and _readable(intake.texts_of(self.extra_review))
        branch = branch_key(self.branch or home.branch)
        later, since, prompt = None, None, material.prompt
        if self.since and store:
            material, later, since = go_on(self, store, branch, material, intake)
        rules: list[Rule] = []
        if self.rules is not None or (self.team and self.wants_repo(config)):
            rules, notes = home.rules(material, self.rules or (), self.exclude)
            intake.notes += notes
        size = 1000 * (self.part_size or MOST_PART_KB) if self.split else None
        briefed = briefs(material, rules, later, size)
        intake.notes += briefed.notes
        if extra and len(briefed.parts) > 1:
            message = "A split review takes no --extra-review."
            raise CouncilError("BAD_ARGS", message, "Drop it, or narrow the material.")
        source = self._source(home, self.wants_repo(config), material.prompt == prompt)
        spec = ReviewSpec(
            intent=self.intent,
            debate=bool(self.debate),
            extra_review=intake.attach(extra) if extra else None,
            fail_on=self.fail_on or "none",
            weights=learn_weights(learning.outcomes(store)) if store else {},
            fixes=self.intent == "review",
            round=since,
            branch=branch,
            source=intake.attach(source) if source else None,
        )
        check_review(spec, seats, self.chair, self.options)
        spare = None
        if store and not self.options.fallback_chair:
            taken = {*self.models, self.chair, *self.options.fallbacks.values()}
            taken |= {self.options.aliases.get(name, name) for name in taken}
            spare = best_chair(learning.ledger(store, _RECENT_TALLIES), taken)
        tools = self._research(intake)
        return Draft(spec, seats, self.chair, material, intake, spare, tools=tools, briefs=briefed)

    def _check(self) -> None:
        wrong = {
            "A task is neither split nor held in rounds.": self.intent == "task"
            and (self.split or self.since),
            "--since names no run.": self.since is not None and not self.since.strip(),
            "--full does nothing without --since.": self.full and not self.since,
            f"--part-size is under {MIN_PART_KB} KB.": self.part_size is not None
            and self.part_size < MIN_PART_KB,
        }
        for message in filter(wrong.get, wrong):
            raise CouncilError("BAD_ARGS", message, "See `council run --help`.")

    def _source(self, home: Home, wants_repo: bool, has_own_prompt: bool) -> ReviewSource | None:
        """None where a path is not plain text, or holds a token."""
        given, change = listed(self.files), home.change
        repo = str(Path(self.repo).absolute()) if isinstance(self.repo, str | Path) else self.repo
        repo = repo or wants_repo
        source = ReviewSource(
            folder=str(Path.cwd()),
            top=str(home.top) if home.top else None,
            change=ChangeSource.model_validate(vars(change)) if change else None,
            paths=list(map(str, home.paths)),
            is_complete=len(given) == len(home.paths) + bool(change) > 0,
            include=list(self.include),
            exclude=list(self.exclude),
            encoding=self.encoding,
            pictures=self.pictures,
            repo=(str(home.top or Path.cwd()) if repo is True else repo) or False,
            split=bool(self.split),
            part_size=self.part_size,
            redacts=self.secrets != "refuse",
            team=self.team,
            prompt_is_teams=self.prompt_is_teams and has_own_prompt,
        )
        words = [source.folder, source.top, str(repo), *source.paths, *self.include, *self.exclude]
        words += [change.base, change.head] if change else []
        said = " ".join(filter(None, words))
        return source if redact(printable(said)) == said else None

    def _research(self, intake: Intake) -> Toolset | None:
        if self.evidence and not self.research:
            raise CouncilError("BAD_ARGS", "--evidence does nothing alone.", "Add --research.")
        if self.research and self.intent != "task":
            raise CouncilError("BAD_ARGS", "--research is for a task.", "Add --intent task.")
        files = Material(files=intake.texts_of(self.evidence)) if self.evidence else None
        evidence = intake.attach(files) if files else None
        return Toolset(research=True, evidence=evidence) if self.research else None


def branch_key(name: str | None) -> str | None:
    return text_hash(printable(name))[:24] if name else None


def _readable(files: list[File]) -> str:
    """Prose alone is ranked as prose, but findings that cannot be read must not just vanish."""
    review, *others = [file for file in files if not file.name.startswith(ASIDE)] or files
    if others:
        message = f"The extra review is {len(others) + 1:,} files."
        raise CouncilError("BAD_ARGS", message, "Name one file with --extra-review.")
    errors = REVIEW.read(review.text, {}).errors
    if errors and '"findings"' in review.text:
        raise CouncilError(
            "BAD_INPUT",
            f"The findings in {review.name} cannot be read: {'; '.join(errors[:3])}.",
            "Correct them; `council validate` checks a review.",
        )
    return review.text
