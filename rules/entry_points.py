"""Lists the installed protocols without importing them. `council --help` uses it: keep it light."""

from importlib.metadata import EntryPoint, entry_points

GROUP = "council.protocols"


def protocol_entry_points() -> dict[str, EntryPoint]:
    """By name. No package can replace a built-in protocol, which stored runs rest on."""
    found = sorted(entry_points(group=GROUP), key=lambda entry: (is_built_in(entry), entry.value))
    return dict(sorted({entry.name: entry for entry in found}.items()))


def is_built_in(entry: EntryPoint) -> bool:
    return entry.module.startswith(f"{GROUP}.")


def summary_of(entry: EntryPoint) -> str:
    return (entry.dist and entry.dist.metadata["Summary"]) or f"Hold a {entry.name} council."
