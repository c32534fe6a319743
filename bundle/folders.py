"""A setting that names a folder."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator


def _not_empty(folder: object) -> object:
    if folder == "":  # an unset shell variable, which Path would read as the current folder
        raise ValueError("the folder's name is empty")
    return folder


Folder = Annotated[Path, BeforeValidator(_not_empty)]
