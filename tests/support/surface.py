"""What programs can be written against, read from today's code."""

import inspect
from importlib import import_module
from pathlib import Path

import yaml
from pydantic import BaseModel

import council
from council.clients.cli.main import COMMANDS, build_app
from council.clients.mcp.server import TOOLS
from council.clients.workspace.app import Workspace


def _parameters(function):
    """`*` stands before those that can only be named, and `=` marks one with a default."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if parameter.name != "self":
            words.append(parameter.name + "=" * (parameter.default is not parameter.empty))
    return words


def _fields(model):
    return ["*", *(name + "=" * (not f.is_required()) for name, f in model.model_fields.items())]


def signature(path):
    """Of `module:name` or `module:name.member`."""
    module, _, names = path.partition(":")
    found = import_module(module)
    for name in names.split("."):
        found = getattr(found, name)
    if inspect.isclass(found) and issubclass(found, BaseModel):
        return _fields(found)
    return _parameters(found)


def exported():
    return list(council.__all__)


def flags():
    app, found = build_app(), {}
    for name in (name for commands in COMMANDS.values() for name in commands):
        verbs = [verb for verb in app[name] if not verb.startswith("-")]
        for words in [[name], *([name, verb] for verb in verbs)]:
            command = app[name][words[1]] if words[1:] else app[name]
            if command.default_command:
                arguments = command.assemble_argument_collection(
                    default_parameter=app.default_parameter
                )
                names = (n for a in arguments if a.parse and not a.children for n in a.names)
                found[" ".join(words)] = sorted({n for n in names if n.startswith("-")})
    return found


def mcp_tools():
    return {name: _fields(tool)[1:] for name, tool in TOOLS.items()}


def routes():
    return [f"{min(r.methods)} {r.path}" for r in Workspace.routes(Workspace.__new__(Workspace))]


def action():
    document = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
    return {part: list(document[part]) for part in ("inputs", "outputs")}
