"""Whether a team's bench would take material away from a user whose own bench is local."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from council.activities.providers.hosted import HOSTED, provider_named
from council.activities.providers.local import LOCAL, is_local, is_nearby
from council.rules.models.aliases import GGUF, followed
from council.rules.models.presets import EMBEDDED, SENT_AWAY
from council.schemas.config import Config
from council.schemas.team import TeamSettings


def named_by(team: TeamSettings) -> list[str]:
    return list(filter(None, [*team.models, team.chair, team.fallback_chair, team.critic]))


@dataclass(frozen=True)
class OwnBench:
    """The one that sits when nobody names any. It is judged by names, before any routing."""

    config: Config
    env: Mapping[str, str]
    is_in_fleet: bool

    def is_left_by(self, team: TeamSettings, *, has_chair: bool) -> bool:
        stays = all(map(self._is_local, self._brought_in(team, has_chair)))
        stays = stays and (not team.council or self._is_local_preset(team.council))
        return not stays and self._is_all_local()

    def _brought_in(self, team: TeamSettings, has_chair: bool) -> list[str]:
        """The file's models, and the config's chair if it would not sit with the user's own."""
        config = self.config
        needs_chair = (team.models or self._lacks_chair(team.council)) and not team.chair
        if config.chair and needs_chair and not (has_chair or self._lacks_chair(config.council)):
            return [*named_by(team), config.chair]
        return named_by(team)

    def _lacks_chair(self, preset: str | None) -> bool:
        return bool((saved := self.config.presets.get(preset or "")) and not saved.chair)

    def _is_all_local(self) -> bool:
        if self.config.council not in (None, "auto"):
            return self._is_local_preset(self.config.council or "")
        # With no key of a hosted provider, `auto` finds only servers.
        has_key = any(self.env.get(name) for hosted in HOSTED.values() for name in hosted.key_envs)
        is_far = any(not is_local(provider) for provider in self.config.providers.values())
        return not (has_key or is_far or self.is_in_fleet)

    def _is_local_preset(self, name: str) -> bool:
        if saved := self.config.presets.get(name):
            return all(map(self._is_local, saved.members))
        return name in ("local", "embedded")

    def _is_local(self, model: str) -> bool:
        provider, model_id = self._parts(model)
        if added := self.config.providers.get(provider):
            is_near = is_local(added)
        else:
            is_usual = provider in LOCAL and is_nearby(LOCAL[provider].url(self.env))
            is_near = is_usual or provider in self._own_servers
        is_sent_away = any(map(SENT_AWAY.search, model_id.split("|")))
        return provider == GGUF or (bool(model_id) and is_near and not is_sent_away)

    @cached_property
    def _own_servers(self) -> set[str]:
        """Those that its preset names and nobody added here. Only workers know a fleet's."""
        saved = self.config.presets.get(self.config.council or "")
        used = {self._parts(model)[0] for model in saved.members} if saved else set()
        return used - {*HOSTED} if self.is_in_fleet else used & {*LOCAL}

    def _parts(self, model: str) -> tuple[str, str]:
        """Its provider and its id. A built-in alias has no id, and is hosted."""
        target = followed(model.partition("#")[0], EMBEDDED | self.config.targets)
        if target.startswith(GGUF):
            return GGUF, ""
        name, _, model_id = target.partition("/")
        return provider_named(name, self.config.providers), model_id
