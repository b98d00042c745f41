"""The table of commands, and the one place where errors are printed."""

import gc
import os
import sys
from collections.abc import Collection, Sequence
from keyword import iskeyword
from typing import NoReturn, TextIO

from cyclopts import App, CycloptsError, Group, Parameter

COMMANDS = {
    "Hold a council": {
        "demo": "Try a council with no key, on scripted replies.",
        "run": "Review a plan, a diff or any text, or do a task.",
        "stress-test": "Test a recommendation through five lenses.",
        "decide": "Put a question to specialists.",
        "fanout": "Send one prompt to several models.",
        "ask": "Get a second opinion from one model.",
        "chat": "Talk with a model, or question a council's chair.",
        "continue": "Ask a follow-up of a run's model or chair.",
        "eval": "Measure a bench on briefs with known defects.",
    },
    "Follow and steer a run": {
        "list": "List runs, newest first.",
        "status": "Show where a run stands.",
        "watch": "Follow a run, and exit as it does.",
        "read": "Print one of a run's documents.",
        "resume": "Go on with a paused run.",
        "abort": "End a run for good.",
        "retry": "Run again, paying only for what is missing.",
        "rebuild": "Write a run's folder again from the store.",
        "approve": "Answer a run that waits for approval.",
        "triage": "Accept, deny, modify or defer a run's findings.",
        "apply": "Write a review's fixes into the files.",
        "ui": "Open the web workspace.",
    },
    "Work on files, with no engine and no model": {
        "validate": "Check a review's findings block strictly.",
        "tally": "Count the votes in a tally input.",
        "verdict": "Merge a tally and decisions into a verdict.",
        "report": "Render a verdict as Markdown, HTML or SARIF.",
    },
    "Look after the store": {
        "stats": "Show how each model has done.",
        "spend": "Show what runs have cost.",
        "precedents": "List, show or forget remembered decisions.",
        "prune": "Remove old runs, and keep what was learnt from them.",
        "delete": "Remove one run entirely.",
        "store": "Encrypt the store, change its key, or check it.",
    },
    "Set up": {
        "setup": "Set keys and a default bench.",
        "key": "Store, list or remove provider keys.",
        "provider": "Add, list, test or remove model servers.",
        "models": "Search the catalogue of models and prices.",
        "aliases": "List or set short names for models.",
        "preset": "Save, list or show named benches.",
        "pack": "Save, list, show or remove sets of flags.",
        "template": "List or show prompt templates.",
        "doctor": "Check the set-up, and say how to mend it.",
    },
    "Serve and integrate": {
        "engine": "Start, inspect or stop the embedded Temporal server.",
        "worker": "Serve runs from a Temporal service.",
        "mcp": "Serve councils to agents over MCP.",
        "init": "Register the MCP server with Claude apps, or start a team's file.",
        "github": "Review a pull request from a GitHub Action.",
    },
}


def _version() -> str:
    from importlib.metadata import version

    return version("durable-council")


def build_app(wanted: Collection[str] | None = None) -> App:
    """Commands that are not `wanted` get their summary as help, which spares importing them."""
    app = App(
        name="council",
        help="Put a plan, diff or question before several models, and have them judge each other "
        "blind.\n\nStart with: council demo",
        version=_version,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
        exit_on_error=False,
        print_error=False,
        suppress_keyboard_interrupt=False,
    )
    for title, commands in COMMANDS.items():
        group = Group.create_ordered(title)
        for order, (name, summary) in enumerate(commands.items()):
            module = name.replace("-", "_") + "_" * iskeyword(name)
            path = f"council.clients.cli.commands.{module}:command"
            brief = None if wanted is None or name in wanted else summary
            app.command(path, name=name, help=brief, group=group, sort_key=order)
    if not any(name in commands for name in wanted or () for commands in COMMANDS.values()):
        app.register_install_completion_command(help="Set up completion for bash, zsh or fish.")
        _add_plugins(app, wanted or ())
    return app


def _add_plugins(app: App, wanted: Collection[str]) -> None:
    """Only the plug-in that is `wanted` is imported, so a broken one hinders no other command."""
    from council.rules.entry_points import is_built_in, protocol_entry_points, summary_of

    group = Group.create_ordered("Protocols from other packages")
    for name, entry in protocol_entry_points().items():
        if is_built_in(entry) or name in app:
            continue
        summary = summary_of(entry)
        if name in wanted:
            from council.clients.cli.plugins import command_for

            app.command(command_for(name, summary), name=name, group=group)
        else:
            app.command(App(name=name, help=summary, group=group))


def run(argv: Sequence[str]) -> int:
    expanded = None
    try:
        if {"--pack", "--diff", "--repo"} & {word.partition("=")[0] for word in argv}:
            from council.clients.cli.expansion import expand

            expanded = expand(argv)
        return int(build_app(argv[:1])(expanded.argv if expanded else argv) or 0)
    except BrokenPipeError:
        _discard(sys.stdout)  # the reader has had enough
        return 141
    except (Exception, KeyboardInterrupt) as error:
        from council.clients.cli.errors import explain, report

        explained = explain(error, argv, usage=isinstance(error, CycloptsError))
        return report(expanded.blame(explained) if expanded else explained, argv)


def _collect_as_usual(_phase: str, _info: object) -> None:
    gc.set_threshold(50_000)


def skip_optional_imports() -> None:
    """httpx tries to import its own command line, and Temporal gRPC. Both do without."""
    exports = any(name.startswith("OTEL_") for name in os.environ)  # perhaps over gRPC
    for name in ["httpx._main"] if exports else ["httpx._main", "grpc"]:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def main() -> None:
    leave(execute())


def execute() -> int:
    # Most of a short command is imports, which make no garbage, so the first collection is late.
    gc.set_threshold(600_000)
    gc.callbacks.append(_collect_as_usual)
    skip_optional_imports()
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, so the store's file would get its number
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    return run(sys.argv[1:])


def leave(code: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # the interpreter would try again, and exit with 120
            _discard(stream)
    if "temporalio" not in sys.modules:
        gc.freeze()  # or the exit searches all that was imported for cycles
        sys.exit(code)
    # Temporal's threads can crash or hold up an interpreter that is shutting down around them.
    os._exit(code)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
