"""Reads what a page posts."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass

from pydantic import ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser
from starlette.requests import Request

from council.inputs.sources import Upload
from council.rules.models.aliases import GGUF
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_MATERIAL_BYTES
from council.schemas.requests import Options

_MOST_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Posted:
    fields: list[tuple[str, str]]
    uploads: list[Upload]

    def text(self, name: str) -> str:
        return next(iter(self.texts(name)), "")

    def texts(self, name: str) -> list[str]:
        return [value.strip() for key, value in self.fields if key == name and value.strip()]

    def models(self, name: str) -> list[str]:
        names = [each.strip() for value in self.texts(name) for each in value.split(",")]
        if any(each.lower().startswith(GGUF) for each in names):  # it names a file, anywhere
            hint = "Give it a name with `council aliases set`, and choose that."
            raise CouncilError("BAD_ARGS", "A page cannot name a model's file.", hint)
        return list(filter(None, names))

    def options(self, base: Options) -> Options:
        """With the ceiling and the effort that were given."""
        given = {"max_cost": self.text("ceiling").removeprefix("$"), "effort": self.text("effort")}
        try:
            return Options.model_validate(dict(base) | {k: v for k, v in given.items() if v})
        except ValidationError:
            message = "The ceiling is not a positive amount, or the effort is no level."
            raise CouncilError("BAD_ARGS", message, "Give dollars, such as 2.50.") from None


async def posted(request: Request) -> Posted:
    async def bounded() -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in request.stream():
            if (size := size + len(chunk)) > _MOST_BYTES:
                raise MultiPartException(f"It is over {_MOST_BYTES >> 20} MB.")
            yield chunk

    has_files = request.headers.get("content-type", "").startswith("multipart/")
    kind = MultiPartParser if has_files else FormParser
    try:
        form = await kind(request.headers, bounded(), max_part_size=2 * MAX_MATERIAL_BYTES).parse()
    except (MultiPartException, ValueError) as error:
        raise CouncilError("BAD_INPUT", f"The form cannot be read: {error}", "Send less.") from None
    try:
        files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        return Posted(
            [(k, v.replace("\r\n", "\n")) for k, v in form.multi_items() if isinstance(v, str)],
            [Upload(file.filename, await file.read()) for file in files if file.filename],
        )
    finally:
        await form.close()
