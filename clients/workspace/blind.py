"""Blind mode. Names are taken out of the finished HTML, so no template can let one through."""

import hashlib
import re
from collections.abc import Sequence
from html import unescape
from typing import get_args

from markupsafe import Markup, escape

from council.projections.state import RunState
from council.rules.anonymise import Scrubber
from council.rules.losses.leg_losses import INHERITED, NO_VERDICT, causes_of
from council.rules.models.seats import named_models, slug
from council.rules.text.words import whole
from council.schemas.events import RunEnd
from council.schemas.legs import LegStatus
from council.schemas.losses import Loss
from council.schemas.scales import VOTES

_HIDDEN = "[model]"
# Names such as `local/chair` end in words that every page uses, and that give nobody away.
_OUR_WORDS = frozenset(
    {"chair", "council", "critic", "judge", "model", "review", "scripted", "seat", "verdict"}
    | {"running", *VOTES, *get_args(LegStatus), *get_args(RunEnd)}
)
_LABEL = re.compile(r'(?<=\s)(title|aria-label|placeholder|alt)="([^"]*)"')
_KEY_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9_]{0,40}(?=_API_KEY\b)")
_CLIPPED = re.compile(r"(?<![\w/.:-])[\w/.:-]{4,200}(?=…)")
_BREAK = "\x00"  # which no page holds


class Names:
    """Blind mode off."""

    blind = False

    def shown(self, text: str) -> str:
        """Our own words about a run, in which each model keeps one pseudonym."""
        return text

    def quoted(self, text: str) -> str:
        """The material's or a model's words, where a pseudonym would betray whose it is."""
        return text

    def html(self, page: str) -> Markup:
        return Markup(page)

    def order(self, name: str) -> list[str]:
        """A sort key. The bench's own order would tell who is who."""
        return []


class NameHider(Names):
    blind = True

    def __init__(self, state: RunState) -> None:
        request = state.request
        bench = sorted(
            {seat.alias for seat in request.seats},
            key=lambda name: hashlib.sha256(f"{request.seed}:{name}".encode()).digest(),
        )
        named = named_models(request.seats, request.chair, request.options)
        later = getattr(request.spec, "round", None)  # its findings name the earlier benches
        models = dict.fromkeys([*bench, *named, *state.routes, *(later.models if later else ())])
        models |= dict.fromkeys(x for sent in state.messages for x in sent.models)  # if not routed
        models |= dict.fromkeys(request.earlier_routes)
        routes = [*state.routes.values(), *request.earlier_routes.values()]
        self._untold = [] if later else _losses_of_others(state.losses)
        self._pseudonyms = {name: f"Model {n}" for n, name in enumerate(models, 1)}
        others = {
            *models,
            *(request.options.aliases.get(name, name) for name in models),
            *(route.model_id for route in routes),
            *(a.end.resolved_model or "" for a in state.attempts if a.end),
        }
        others |= {part for name in others for part in (slug(name), *name.split("/"))}
        others |= {name.partition(":")[0] for name in others}
        others |= {route.provider for route in routes}
        self._forms = {
            form.lower()
            for form in {*models, *others}
            if (form in models or len(form) > 2 or re.search(r"[a-z]\d", form))
            and form.lower() not in _OUR_WORDS
        }
        either = "|".join(map(re.escape, sorted(self._forms, key=len, reverse=True))) or "(?!)"
        self._names = re.compile(whole(either), re.IGNORECASE)
        self._families = Scrubber([], "", _HIDDEN)

    def shown(self, text: str) -> str:
        return self._hide(text, self._pseudonyms)

    def quoted(self, text: str) -> str:
        # In JSON, the `n` of an escaped line break runs into the name that follows it.
        pieces = re.split(r"(?<=\\[nt])(?=\w)", self._hide(text, {}).replace(_BREAK, "\ufffd"))
        return self._hide(_BREAK.join(pieces), {}).replace(_BREAK, "") if pieces[1:] else pieces[0]

    def html(self, page: str) -> Markup:
        """Our templates escape every value, so each `<` opens a tag and each `>` closes one."""
        pieces = re.split(r"(<[^>]*>)", page)
        texts = self.shown(_BREAK.join(map(unescape, pieces[::2])))
        pieces[::2] = str(escape(texts)).split(_BREAK)
        pieces[1::2] = [_LABEL.sub(self._label, tag) for tag in pieces[1::2]]
        return Markup("".join(pieces))

    def order(self, name: str) -> list[str]:
        return [part.zfill(4) for part in re.split(r"(\d+)", self.shown(name))]

    def _label(self, found: re.Match[str]) -> str:
        return f'{found[1]}="{escape(self.shown(unescape(found[2])))}"'

    def _hide(self, text: str, pseudonyms: dict[str, str]) -> str:
        for loss in self._untold:
            text = text.replace(loss, "[hidden]")
        if "…" in text:
            text = _CLIPPED.sub(self._clipped, text)
        text = self._names.sub(lambda found: pseudonyms.get(found[0], _HIDDEN), text)
        return self._families(_KEY_VARIABLE.sub("[provider]", text))

    def _clipped(self, found: re.Match[str]) -> str:
        start = found[0].lower()
        return _HIDDEN if any(form.startswith(start) for form in self._forms) else found[0]


def _losses_of_others(losses: Sequence[Loss]) -> list[str]:
    """What other runs lost, which may name models that this one does not know. Longest first."""
    told = (loss for loss in losses if loss.channel in (INHERITED, NO_VERDICT))
    theirs = {what for loss in told for what in (loss.why, *causes_of(loss)) if what}
    return sorted(theirs - {loss.what for loss in losses}, key=len, reverse=True)
