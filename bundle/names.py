"""Settings that take several names: with commas between them, as a repeated flag, or as a TOML list."""

import csv
from typing import Annotated

from pydantic import BeforeValidator


def join_repeated(names: object) -> object:
    if isinstance(names, list) and all(isinstance(name, str | int) for name in names):
        return ",".join(map(str, names))
    return names


def split_names(names: object) -> object:
    """As in a CSV file, quotes keep a name with a comma together."""
    if isinstance(names := join_repeated(names), str):
        rows = csv.reader(names.splitlines(), skipinitialspace=True)
        return [name.strip() for row in rows for name in row if name.strip()]
    return names


Joined = Annotated[str, BeforeValidator(join_repeated)]
Names = Annotated[tuple[str, ...], BeforeValidator(split_names)]
