"""Renders prompts. The shared ones lie beside this file, and a protocol's beside its steps."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from council.rules.pictures import tag_of
from council.rules.text.printable import one_line
from council.schemas.replies import Reply
from council.schemas.requests import File, Material

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_FENCE_TAG = re.compile(r"<(?=\s*+/?\s*+council-)", re.IGNORECASE)


def neutralise(text: str) -> str:
    """Keeps untrusted text from opening or closing any of our fences."""
    return _FENCE_TAG.sub("\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}", text)


def fence(text: str, kind: str, name: str = "") -> str:
    attribute = ' name="{}"'.format(re.sub('["<>]', "'", one_line(name))) if name else ""
    return f"<council-{kind}{attribute}>\n{neutralise(text).strip(chr(10))}\n</council-{kind}>"


def _shown(file: File) -> str:
    text = fence(file.text, "material", file.name)
    if not file.pictures:
        return text
    return "\n".join([text, *map(tag_of, file.pictures), render("pictures").strip()])


def render(name: str, /, **values: Any) -> str:
    return template(name).render(values).strip() + "\n"


def template(name: str) -> "Template":
    return _environment().get_template(f"{name}.md")


def names() -> list[str]:
    found = _environment().list_templates(["md"])
    return [name.removesuffix(".md") for name in found if not name.startswith("prompts/")]


def show_reply(reply: Reply) -> str:
    """One model's reply as another reads it: its prose, then its fields, with nothing escaped."""
    return "\n".join([reply.prose, *_outline(reply.model_dump(exclude={"prose"}), "")]).strip()


def _outline(fields: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in fields.items():
        if not isinstance(value, list):
            yield from [f"{indent}{name}: {value}"] if value not in (None, "") else []
            continue
        yield from [f"{indent}{name}:"] if value else []
        for item in value:
            lines = _outline(item, indent + "  ") if isinstance(item, dict) else [str(item)]
            yield f"{indent}- " + "\n".join(lines).lstrip()


def opening(material: Material, *, council: bool = True) -> str:
    """The same bytes for every seat and stage, so that providers can cache them."""
    return render("opening" if council else "answers/opening", material=material).lstrip() + "\n"


@cache
def _environment() -> "Environment":
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=ChoiceLoader([PackageLoader("council.rules", path) for path in ("prompts", "")]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"fence": fence, "material": _shown}
    return environment
