"""Settings from flags, `BIPNET_*` variables and a TOML file, in that order of precedence."""

import os
import tomllib
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, Field, ValidationError

from bipnet.bundle.errors import SettingsError
from bipnet.bundle.folders import Folder
from bipnet.bundle.names import Joined
from bipnet.bundle.problems import describe_problems
from bipnet.export.settings import JobSettings
from bipnet.ingest.settings import InputSettings
from bipnet.model.settings import TrainingSettings
from bipnet.service.settings import BatchSettings, DeviceSettings, ServerSettings

PREFIX = "BIPNET_"


class StorageSettings(BaseModel):
    models: Folder = Field(Path("artifacts"), description="folder of the model's versions")


class ReportSettings(BaseModel):
    reports: Folder = Field(Path("reports"), description="folder that gains the HTML and JSON report")


GROUPS: dict[str, type[BaseModel]] = {
    "storage": StorageSettings,
    "report": ReportSettings,
    "job": JobSettings,
    "input": InputSettings,
    "training": TrainingSettings,
    "server": ServerSettings,
    "batch": BatchSettings,
    "device": DeviceSettings,
}
KNOWN = {name for group in GROUPS.values() for name in group.model_fields}
Group = TypeVar("Group", bound=BaseModel)


def add_flags(parser: ArgumentParser, titles: tuple[str, ...]) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="TOML file of settings")
    for title in titles:
        section = parser.add_argument_group(title)
        for name, field in GROUPS[title].model_fields.items():
            if field.description is None:
                continue
            options: dict[str, Any] = {"metavar": name.rpartition("_")[2].upper()}
            if field.annotation is bool:
                options = {"action": BooleanOptionalAction}
            elif choices := _choices(field.annotation):
                options["metavar"] = "|".join(choices)
            if get_origin(field.annotation) is tuple or Joined in get_args(field.annotation):
                options["action"] = "append"
            default = f" (default: {field.default})" if field.default not in (None, ()) else ""
            flag = f"--{name.replace('_', '-')}"
            section.add_argument(
                *(["-k"] if name == "k" else []),
                flag,
                default=SUPPRESS,
                help=field.description + default,
                **options,
            )


def _choices(annotation: object) -> tuple[str, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for part in get_args(annotation) for choice in _choices(part))


class Configuration:
    def __init__(self, arguments: Namespace) -> None:
        self.flags = {name: value for name, value in vars(arguments).items() if name in KNOWN}
        self._values = _from_file(arguments.config) | _from_environment() | self.flags

    def get(self, group: type[Group]) -> Group:
        try:
            return group.model_validate(
                {name: self._values[name] for name in group.model_fields if name in self._values}
            )
        except ValidationError as error:
            blank = any(problem["input"] == "" for problem in error.errors())
            hint = "; remove a setting that is left empty" if blank else ""
            raise SettingsError(f"bad setting: {describe_problems(error)}{hint}") from None


def _from_file(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise SettingsError(f"{path}: not TOML in UTF-8: {error}") from None
    if tables := [key for key, value in values.items() if isinstance(value, dict)]:
        raise SettingsError(f"{path}: settings go at the top level; remove the line [{tables[0]}]")
    return {_known(key, f"{path}: unknown key {key!r}"): value for key, value in values.items()}


def _from_environment() -> dict[str, str]:
    return {
        _known(name.removeprefix(PREFIX), f"unknown variable {name}", _variable): value
        for name, value in os.environ.items()
        if name.startswith(PREFIX)
    }


def _variable(name: str) -> str:
    return PREFIX + name.upper()


def _known(key: str, complaint: str, spell: Callable[[str], str] = str) -> str:
    name = key.lower().replace("-", "_")
    if name not in KNOWN:
        close = get_close_matches(name, KNOWN, n=1)
        raise SettingsError(f"{complaint}; did you mean {spell(close[0])}?" if close else complaint)
    return name
