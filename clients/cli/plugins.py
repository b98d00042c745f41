"""Builds the command of a protocol that a package provides."""

from collections.abc import Callable
from dataclasses import fields
from inspect import Parameter as Argument
from inspect import signature
from typing import Annotated, Any

from cyclopts import Parameter

from council.clients.cli.briefing import Diff, Staged, changes
from council.clients.cli.flags import BenchFlags, Files, Text, UnchairedFlags, paths
from council.rules.protocols import load
from council.schemas.errors import CouncilError


def command_for(name: str, summary: str) -> Callable[..., int]:
    """Returns a command with the usual flags, and one for each of the protocol's settings."""
    protocol = load(name)
    shared = BenchFlags if protocol.has_chair else UnchairedFlags
    no_flags = shared()

    def command(
        prompt: Annotated[Text | None, Parameter(help="What to put before the council.")] = None,
        /,
        *,
        context: Annotated[
            Files, Parameter(help="A file or folder to read. May be repeated.")
        ] = None,
        diff: Annotated[Diff, Parameter(help="Add a git change, as `run` does.")] = None,
        staged: Staged = False,
        flags: BenchFlags = no_flags,
        **settings: Any,
    ) -> int:
        from council.clients.cli.attend import hold
        from council.clients.orders import PluginOrder

        files = [*paths(*context or ()), *changes(diff, staged, flags.repo)]
        if prompt is None and not files:
            raise CouncilError("BAD_ARGS", "Nothing is asked.", "Give a prompt, --context or both.")
        order = PluginOrder(
            protocol=name, prompt=prompt, files=files, settings=settings, **flags.order()
        )
        return hold(order, flags)

    *usual, flags, _ = signature(command).parameters.values()
    taken = {"flags", "model", "help", *(each.name for each in usual)}
    taken |= {each.name for each in fields(shared)}
    own = []
    for setting, field in protocol.settings.model_fields.items():
        if setting in taken:
            message = f"The setting {setting} of {name} has the name of a flag that all runs take."
            raise CouncilError("BAD_CONFIG", message, "Rename it in the protocol's package.")
        default = (
            Argument.empty if field.is_required() else field.get_default(call_default_factory=True)
        )
        flag = Parameter(
            help=field.description,
            show_default=default not in (None, []),
            negative=None if default is True else (),
        )
        kind = Annotated[field.annotation, flag]  # type: ignore[name-defined]
        own.append(Argument(setting, Argument.KEYWORD_ONLY, default=default, annotation=kind))
    arguments = [*usual, *own, flags.replace(annotation=shared)]
    command.__signature__ = signature(command).replace(parameters=arguments)  # type: ignore[attr-defined]
    command.__annotations__ = {argument.name: argument.annotation for argument in arguments}
    command.__doc__ = summary
    return command
