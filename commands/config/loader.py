"""Fills nested attrs classes from the file, the environment and secrets' files.

For each key the first of these wins: `TOCSIN_<SECTION>__<KEY>`, the file, the key's conventional
variable (such as $DATABASE_URL), a systemd credential named after the key, the default.
"""

import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import attrs

from actors.rules.errors import nearest
from commands.config.file import PREFIX, ConfigError, ConfigFile, read_text, resolve_path
from supervision.setting_values import Untyped, convert, without_none
from supervision.settings import ENVIRONMENT_VARIABLE, KEY, SECRET, SettingError

T = TypeVar("T")


class Setting(NamedTuple):
    """A key or a section, by its full dotted name."""

    key: str
    field: "attrs.Attribute[Any]"
    kind: Any

    @property
    def name(self) -> str:
        return self.key.rpartition(".")[2]

    @property
    def is_section(self) -> bool:
        return attrs.has(self.kind)

    @property
    def is_secret(self) -> bool:
        return bool(self.field.metadata.get(SECRET))

    @property
    def spellings(self) -> list[str]:
        return [self.key, f"{self.key}_file"] if self.is_secret else [self.key]


class _Given(NamedTuple):
    label: str  # The key, and the variable if it came from one.
    value: Any
    directory: Path
    names_a_file: bool = False


def all_settings(cls: type, prefix: str = "") -> Iterator[Setting]:
    for setting in _settings_of(cls, prefix):
        yield setting
        if setting.is_section:
            yield from all_settings(setting.kind, f"{setting.key}.")


def variable_for(key: str) -> str:
    return PREFIX + key.replace(".", "__").upper()


def load(cls: type[T], file: ConfigFile, environ: Mapping[str, str], **defaults: object) -> T:
    """Builds `cls`. `defaults` are for top-level fields whose default depends on the machine."""
    loader = _Loader(cls, file, environ)
    loader.refuse_unknown_variables()
    built: T = loader.build(cls, file.values, "", defaults)
    return built


class _Loader:
    def __init__(self, root: type, file: ConfigFile, environ: Mapping[str, str]) -> None:
        self._file = file
        # Container tools pass a variable that nobody set as an empty one.
        self._environ = {name: text.strip() for name, text in environ.items() if text.strip()}
        self._settings = list(all_settings(root))

    def refuse_unknown_variables(self) -> None:
        keys = [key for each in self._settings if not each.is_section for key in each.spellings]
        known = [variable_for(key).removeprefix(PREFIX) for key in keys]
        for variable in sorted(self._environ):
            name = variable.removeprefix(PREFIX)
            if name == variable or name in known:
                continue
            # Without `__` it may be someone else's, such as Kubernetes' TOCSIN_PORT.
            meant = nearest(name, known, 0.6 if "__" in name else 0.93)
            if meant:
                raise ConfigError(f"${variable} is not a setting; did you mean ${PREFIX}{meant}?")
            if "__" in name:
                raise ConfigError(f"${variable} is not a setting: unset it")

    def build(
        self, cls: type, table: dict[str, Any], prefix: str, defaults: Mapping[str, object]
    ) -> Any:
        settings = _settings_of(cls, prefix)
        self._refuse_unknown_keys(table, prefix, settings)
        arguments = dict(defaults)
        labels = {}
        for setting in settings:
            if setting.is_section:
                if (section := self._section(setting, table)) is not None:
                    arguments[setting.field.name] = section
            elif given := self._find(setting, table):
                arguments[setting.field.name] = self._value(setting, given)
                labels[setting.field.name] = labels[setting.name] = given.label
        try:
            return cls(**arguments)
        except SettingError as error:
            label = labels.get(error.key, prefix + error.key)
            raise ConfigError(f"{label}: {error.problem}") from None

    def _section(self, setting: Setting, parent: dict[str, Any]) -> Any:
        table = parent.get(setting.name, {})
        if not isinstance(table, dict):
            raise ConfigError(f"{setting.key}: is a section; write [{setting.key}], then its keys")
        variables = f"{variable_for(setting.key)}__"
        mentioned = setting.name in parent or any(v.startswith(variables) for v in self._environ)
        if setting.field.default is None and not mentioned:
            return None
        return self.build(setting.kind, table, f"{setting.key}.", {})

    def _find(self, setting: Setting, table: dict[str, Any]) -> _Given | None:
        overrides, written = [], []
        for key in setting.spellings:
            names_a_file, variable = key != setting.key, variable_for(key)
            if variable in self._environ:
                overrides.append(self._from_variable(key, variable, names_a_file))
            value = table.get(key.rpartition(".")[2])
            blank = setting.kind in (str, Path) and isinstance(value, str) and not value.strip()
            if value is not None and not blank:
                written.append(_Given(key, value, self._file.directory, names_a_file))
        if found := overrides or written:
            if len(found) > 1:
                raise ConfigError(f"{found[0].label} and {found[1].label} are both set: keep one")
            return found[0]
        if (variable := setting.field.metadata.get(ENVIRONMENT_VARIABLE, "")) in self._environ:
            return self._from_variable(setting.key, variable, False)
        credentials = self._environ.get("CREDENTIALS_DIRECTORY")
        if setting.is_secret and credentials and Path(credentials, setting.key).exists():
            label = f"{setting.key} (from a systemd credential)"
            return _Given(label, setting.key, Path(credentials), names_a_file=True)
        return None

    def _from_variable(self, key: str, variable: str, names_a_file: bool) -> _Given:
        text = Untyped(self._environ[variable])
        return _Given(f"{key} (from ${variable})", text, Path(), names_a_file)

    def _value(self, setting: Setting, given: _Given) -> Any:
        try:
            value = convert(
                given.value,
                Path if given.names_a_file else setting.kind,
                lambda text: resolve_path(text, given.directory, self._environ),
            )
        except ValueError as error:
            raise ConfigError(f"{given.label}: {error}") from None
        if not given.names_a_file:
            return value
        # The path is left out: people paste the secret itself here by mistake.
        description = f"{given.label}: the file"
        if not Path(given.value).is_absolute():
            description += f" (relative to {given.directory.absolute()})"
        if secret := read_text(value, description).strip():
            return secret
        raise ConfigError(f"{description} is empty: put the secret in it")

    def _refuse_unknown_keys(
        self, table: dict[str, Any], prefix: str, settings: list[Setting]
    ) -> None:
        here = [key.removeprefix(prefix) for setting in settings for key in setting.spellings]
        for name, value in table.items():
            if name not in here:
                what = "section" if isinstance(value, dict) else "key"
                advice = self._advice(name, prefix, here)
                raise ConfigError(f"{self._file.path}: unknown {what} {prefix + name!r}; {advice}")

    def _advice(self, name: str, prefix: str, here: list[str]) -> str:
        name = name.strip().lower().replace("-", "_")
        everywhere = [key for setting in self._settings for key in setting.spellings]
        misplaced = [key for key in everywhere if key.rpartition(".")[2] == name]
        if len(misplaced) == 1 and name not in here:
            section = misplaced[0].rpartition(".")[0]
            place = f"under [{section}]" if section else "above the first section"
            return f"did you mean {misplaced[0]}? It goes {place}"
        if meant := nearest(name, here):
            return f"did you mean {prefix}{meant}?"
        return f"the choices here are {', '.join(here)}"


def _settings_of(cls: type, prefix: str) -> list[Setting]:
    kinds = typing.get_type_hints(cls)
    return [
        Setting(prefix + (f.metadata.get(KEY) or f.name), f, without_none(kinds[f.name]))
        for f in attrs.fields(cls)
        if f.init
    ]
