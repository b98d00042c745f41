"""Plain-text pages."""


def money(cents: int) -> str:
    return f"{cents / 100:,.2f}"


class Page:
    def __init__(self, title: str) -> None:
        self._lines = [title, "=" * len(title)]

    def heading(self, text: str) -> None:
        self._lines += ["", text, ""]

    def row(self, *cells: str) -> None:
        self._lines.append("".join(cell.ljust(16) for cell in cells))

    def to_bytes(self) -> bytes:
        return "\n".join(self._lines).encode()
