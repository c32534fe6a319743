"""Keeps off sale, after a rollback, what a newer item file had taken off sale."""

from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from bipnet.bundle.atomic import replace_text
from bipnet.bundle.contents import Bundle
from bipnet.bundle.errors import BundleError
from bipnet.bundle.versions import models_folder

WITHHELD = "withheld.json"


class Withheld(BaseModel):
    format_version: Literal[1] = 1
    listed_at: float = 0  # the time of that item file
    items: list[str] = []

    @classmethod
    def load(cls, models: Path) -> "Withheld":
        try:
            return cls.model_validate_json((models / WITHHELD).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise BundleError(f"{models / WITHHELD} is damaged, or from a later bipnet") from None

    def applied_to(self, bundle: Bundle) -> Bundle:
        catalogue, freshness = bundle.catalogue, bundle.freshness
        if not self.listed_at or self.listed_at <= freshness.listed_at:
            return bundle
        available = catalogue.available.copy()
        available[[catalogue.row_of[item] for item in self.items if item in catalogue.row_of]] = False
        retired = freshness.retired | dict.fromkeys(self.items, self.listed_at)
        return replace(
            bundle,
            catalogue=replace(catalogue, available=available),
            freshness=replace(freshness, retired=retired),
        )


def withhold(models: Path, leaving: Bundle) -> None:
    """Notes what is off sale in a version that stops being live, unless a newer item file is noted."""
    catalogue, freshness = leaving.catalogue, leaving.freshness
    if freshness.listed_at > Withheld.load(models).listed_at:
        sold_out = compress(catalogue.ids, freshness.listed(catalogue) & ~catalogue.available)
        noted = Withheld(listed_at=freshness.listed_at, items=[*sold_out, *freshness.retired])
        replace_text(models / WITHHELD, noted.model_dump_json())


def open_to_serve(folder: Path) -> Bundle:
    return Withheld.load(models_folder(folder)).applied_to(Bundle.open(folder))
