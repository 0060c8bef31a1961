"""One way to read an export: a description, and where each of its settings comes from."""

from dataclasses import dataclass, field
from typing import Any

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.importers.families.config import Config
from simreal_deploy.importers.families.description import Description
from simreal_deploy.importers.families.settings import Settings, references, resolved


class Misfit(InputError):
    """The export is sound, but this description does not fit its network or the robot."""


class WrongSize(Misfit):
    """The terms do not add up to the network's input."""


@dataclass(frozen=True)
class Reading:
    description: Description
    config: Config
    keys: dict[str, str]
    """The config's full key, for each setting that it states."""
    guesses: dict[str, Any] = field(default_factory=dict)
    """Settings that take the place of the config's and the description's."""

    @classmethod
    def exact(cls, description: Description, config: Config) -> "Reading":
        """With those of the description's keys that the config has."""
        found = {setting: key and config.find(key) for setting, key in description.keys.items()}
        return cls(description, config, {setting: key for setting, key in found.items() if key})

    @property
    def missing_keys(self) -> list[str]:
        return [key for key in self.description.required_keys if not self.config.find(key)]

    @property
    def stated(self) -> dict[str, Any]:
        return {setting: self.config[key] for setting, key in self.keys.items()}

    @property
    def values(self) -> dict[str, Any]:
        """Every setting, with its references still in it."""
        return self.description.values | self.stated | self.guesses

    def key(self, setting: str) -> str:
        """What a message calls a setting."""
        return self.keys.get(setting, setting)

    def settings(self, values: dict[str, Any]) -> Settings:
        given = resolved(values, values, self.config)
        try:
            return parse(Settings, {name: each for name, each in given.items() if each is not None})
        except InputError as error:
            setting = error.field.partition("[")[0].partition(".")[0]
            error.field = self.key(setting) + error.field.removeprefix(setting)
            raise

    def unread(self) -> list[str]:
        """The config's keys that the description does not account for."""
        description = self.description
        config = self.config
        referred = map(config.find, references(description.model_dump()) - set(self.values))

        def expected(key: str) -> bool:
            pairs = description.expect.items()
            return any(
                config.matches(key, [each]) and config[key] == value for each, value in pairs
            )

        return [
            key
            for key in config.unread([*self.keys.values(), *filter(None, referred)])
            if not config.matches(key, description.ignore) and not expected(key)
        ]
