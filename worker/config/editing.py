"""Edits config.toml in place, with its comments kept."""

from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from council.rules.text.printable import one_line
from council.schemas.config import ProviderConfig
from council.schemas.errors import CouncilError
from council.worker.config.provider_checks import provider_fault
from council.worker.config.reading import parse, validate
from council.worker.config.user_files import read_text, replace_text, writing


def add_provider(path: Path, name: str, provider: ProviderConfig) -> bool:
    """Returns whether it replaced a provider of that name."""
    if fault := provider_fault(name, provider):
        raise CouncilError("BAD_ARGS", *fault)
    return set_entry(path, "providers", name, provider.model_dump(exclude_defaults=True))


def remove_provider(path: Path, name: str) -> None:
    hint = "Add one with `council provider add NAME --url URL`."
    remove_entry(path, "providers", name, "provider", hint)


def set_entry(path: Path, table: str, name: str, value: str | dict[str, Any]) -> bool:
    """Returns whether it replaced an entry of that name."""
    with _editing(path, table) as entries:
        replaced = name in entries
        if isinstance(entry := entries.get(name), MutableMapping) and isinstance(value, dict):
            for key in set(entry) - set(value):
                del entry[key]
            entry.update(value)  # in place, which keeps its comments
        else:
            entries[name] = value
    return replaced


def remove_entry(path: Path, table: str, name: str, noun: str, if_none: str) -> None:
    with _editing(path, table) as entries:
        if name not in entries:
            raise CouncilError(
                "NOT_FOUND",
                f"{path} has no {noun} named '{one_line(name, 40)}'.",
                f"It has: {one_line(', '.join(entries))}." if entries else if_none,
            )
        del entries[name]


def set_values(path: Path, values: Mapping[str, Any]) -> None:
    """Top-level settings. None removes one."""
    with _editing(path, None) as document:
        for key, value in values.items():
            if value is not None:
                document[key] = value
            elif key in document:
                del document[key]


@contextmanager
def _editing(path: Path, table: str | None) -> Iterator[MutableMapping[str, Any]]:
    """Only the result has to be valid, so a faulty entry can be replaced or removed."""
    import tomlkit

    with writing(path):
        text = read_text(path)
        before = parse(path, text)
        if table and not isinstance(before.get(table, {}), dict):
            validate(path, before)
        document = tomlkit.parse(text)
        if table and table not in document:
            document[table] = tomlkit.table(is_super_table=table != "aliases")
        yield document[table] if table else document  # type: ignore[misc, unused-ignore]
        text = tomlkit.dumps(document)
        validate(path, parse(path, text))
        replace_text(path, text)
