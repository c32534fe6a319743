"""Starts training from the weights of an earlier version."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import torch

from bipnet.bundle.catalogue import Catalogue
from bipnet.bundle.contents import Bundle
from bipnet.ingest.log import Log
from bipnet.ingest.timeline import Seen
from bipnet.model.network import Network
from bipnet.model.run import WEIGHTS, load_weights
from bipnet.model.settings import TrainingSettings

SHAPING = {"model", "dimension", "price_levels", "layers", "heads", "max_length", "without"}
ENOUGH_CASES = 5000
KEPT = 0.5  # of each item's own weights; in full, night after night, they would overfit the older sessions

Name = TypeVar("Name")


@dataclass(frozen=True)
class WarmStart:
    version: str
    folder: Path
    places: dict[str, tuple[list[int], list[int]]]  # for each table, rows here and the same nodes' rows there
    held_out: int  # newest sessions, which these weights have not seen

    @classmethod
    def of(cls, earlier: Bundle | None, log: Log, settings: TrainingSettings) -> Self | None:
        """None, with the reason on standard error, where training has to start from scratch."""
        if earlier is None:
            reason = "no version is live"
        elif not (earlier.folder / WEIGHTS).exists():
            reason = "the live version holds no weights"
        elif changed := [
            name
            for name, value in settings.model_dump(mode="json", include=SHAPING).items()
            if value != earlier.manifest.settings[name]
        ]:
            reason = f"--{changed[0].replace('_', '-')} differs from the live version's"
        else:
            sessions = log.sessions.with_cases()
            usual = settings.held_out(len(sessions))
            held_out = min(
                usual, log.timeline.newer_than(Seen.load(earlier.folder, earlier.manifest.created))
            )
            cases, usual_cases = (len(sessions.split(count)[1].cases) for count in (held_out, usual))
            if cases >= (needed := min(ENOUGH_CASES, usual_cases // 2 + 1)):
                places = _places(log.catalogue, earlier.catalogue)
                return cls(earlier.manifest.version, earlier.folder, places, held_out)
            reason = (
                f"validation needs {needed:,} cases that the live version has not seen, and has {cases:,}"
            )
        print(f"training from scratch: {reason}", file=sys.stderr)
        return None

    @torch.no_grad()
    def fill(self, network: Network) -> None:
        """A node or a layer that the earlier version lacks keeps its first values."""
        earlier = load_weights(self.folder / WEIGHTS)
        for name, values in network.state_dict().items():
            if name not in earlier:
                continue
            table, old = name.removesuffix("_table"), earlier[name].to(values.device)
            if table in self.places:
                here, there = self.places[table]
                values[here] = old[there] * (KEPT if table in {"item", "bias"} else 1)
            else:
                values.copy_(old)


def _places(catalogue: Catalogue, earlier: Catalogue) -> dict[str, tuple[list[int], list[int]]]:
    # An item without events has nothing of its own to hand on.
    learned = {item: row for item, row in earlier.row_of.items() if earlier.popularity[row]}
    items = _matched(catalogue.row_of, learned)
    return {
        "item": items,
        "bias": items,
        "category": _matched(catalogue.categories.code_of, earlier.categories.code_of),
        "brand": _matched(catalogue.brands.code_of, earlier.brands.code_of),
    }


def _matched(here: dict[Name, int], there: dict[Name, int]) -> tuple[list[int], list[int]]:
    shared = [name for name in here if name in there]
    return [here[name] for name in shared], [there[name] for name in shared]
