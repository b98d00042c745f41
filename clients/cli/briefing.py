"""The flags that say what `run`, `fanout` and `ask` put before their models."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from council.clients.cli.expansion import THIS_REPO
from council.clients.cli.flags import BenchFlags, File, Text, pairs, paths
from council.clients.cli.output import note
from council.schemas.errors import CouncilError, at_most_one

if TYPE_CHECKING:
    from council.inputs.material import Source

_DIFF = "Add the uncommitted git change or, with BASE, everything since it."
Diff = Annotated[str | None, Parameter(metavar="[BASE]", help=_DIFF)]
Staged = Annotated[bool, Parameter(help="Add the staged git change.")]


def changes(diff: str | None, staged: bool, repo: str | None) -> "list[Source]":
    """The git change that --diff and --staged name, in any folder that --repo names."""
    if diff is None and not staged:
        return []
    from council.inputs.git import top_of
    from council.inputs.sources import GitChange

    folder = Path(repo) if repo and repo != THIS_REPO else None
    is_elsewhere = folder and top_of(folder.absolute()) not in (None, top_of(Path.cwd()))
    return [GitChange(base=diff or None, staged=staged, repo=folder if is_elsewhere else None)]


@Parameter(name="*", group=Group("Material", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class BriefingFlags:
    prompt: Text | None = None
    """What to ask."""
    prompt_file: Annotated[File | None, Parameter(allow_leading_hyphen=True)] = None
    """The same, from a file. Alone in a review, it is the material."""
    diff: Diff = None
    staged: Staged = False
    template: Annotated[str | None, Parameter(metavar="NAME")] = None
    """A prompt template, by name or path."""
    artifact: File | None = None
    """The file that the template is about."""
    var: Annotated[list[str] | None, Parameter(metavar="KEY=VALUE")] = None
    """A variable of the template. May be repeated."""
    pack: Annotated[str | None, Parameter(metavar="NAME")] = None
    """A saved set of flags, by name or path. Flags that you type override it."""

    def read(
        self, files: Sequence[str], flags: BenchFlags, *, is_review: bool
    ) -> "tuple[list[Source], dict[str, Any]]":
        """The material's sources, and the order's prompt, template and pack."""
        from council.inputs.decoding import Decoder
        from council.inputs.material import name_of, read_text
        from council.worker.config.settings import Settings

        sources: list[Source] = [*paths(*files, *filter(None, [self.artifact]))]
        sources += changes(self.diff, self.staged, flags.repo)
        given: dict[str, Any] = {"prompt": self.prompt}
        if self.prompt_file and is_review and not (sources or self.template):
            sources += paths(self.prompt_file)
        elif self.prompt_file:
            at_most_one(prompt=self.prompt, prompt_file=self.prompt_file)
            decoder = Decoder(flags.encoding)
            given["prompt"] = read_text(paths(self.prompt_file)[0], decoder=decoder)
            for loss in decoder.notes():
                note(f"{loss.what} {loss.why} {loss.remedy}")
        if self.template:
            from council.clients.api import templates

            given["prompt"], given["template"] = templates.fill(
                templates.load(Settings.load(), self.template),
                pairs("--var", "KEY=VALUE", self.var),
                given["prompt"],
                self.artifact and name_of(self.artifact),
            )
            if is_review and not (sources or self.prompt or self.prompt_file or self.var):
                raise CouncilError(
                    "BAD_ARGS", "The template has nothing to review.", "Name a file."
                )
        elif self.var:
            raise CouncilError("BAD_ARGS", "--var does nothing alone.", "Add --template NAME.")
        if self.pack:
            from council.clients.api import packs

            given["pack"] = packs.origin_of(packs.load(Settings.load(), self.pack))
        if not is_review and given["prompt"] is None:
            hint = "Give --prompt TEXT." + " Words without a flag name files." * bool(files)
            raise CouncilError("BAD_ARGS", "There is nothing to ask.", hint)
        return sources, given
