"""Sparse arithmetic over many sessions at once. A cell is an owner (a session) and a column."""

from typing import NamedTuple, cast

import numpy as np

from bipnet.bundle.arrays import Floats, Ints, Mask


class Ragged(NamedTuple):
    """Lists of different lengths, end to end."""

    starts: Ints  # [lists + 1]
    values: Ints

    def places(self, lists: Ints, most: int | None = None) -> tuple[Ints, Ints]:
        """Where the chosen lists' first values are, and how many each gives. One past the last is empty."""
        starts = self.starts.take(lists, mode="clip")
        sizes = self.starts[1:].take(lists, mode="clip") - starts
        if most is not None:
            np.minimum(sizes, most, out=sizes)
        places = (starts - sizes.cumsum() + sizes).repeat(sizes)
        return places + np.arange(len(places)), sizes


class Scored(NamedTuple):
    """Cells in the order of their owners, each with a score of zero or more."""

    owners: Ints
    columns: Ints
    scores: Floats

    def only(self, cells: Mask | Ints) -> "Scored":
        return Scored(self.owners[cells], self.columns[cells], self.scores[cells])

    def best(self, count: int) -> tuple[Ints, Ints]:
        """The places of each owner's best cells, best first, and their ranks from 0. Later cells win ties."""
        if not len(self.owners):
            return self.owners, self.owners
        # Owner, score and place are packed into one integer: sorting those is far faster than an argsort.
        places = np.arange(len(self.owners))
        place_bits = len(places).bit_length()
        score_bits = min(31, 63 - place_bits - int(self.owners[-1]).bit_length())
        worse = (0x7FFFFFFF - self.scores.astype(np.float32).view(np.int32)) >> (31 - score_bits)
        keys = (self.owners << score_bits | worse) << place_bits | places[::-1]
        keys.sort()
        sizes = np.bincount(self.owners)
        ranks = places - (sizes.cumsum() - sizes).repeat(sizes)
        kept = ranks < count
        return len(places) - 1 - (keys[kept] & ((1 << place_bits) - 1)), ranks[kept]


def merge(owners: Ints, columns: Ints, width: int) -> tuple[Ints, Ints, Ints]:
    """The owners and columns of the distinct cells, sorted, and each given cell's place among them."""
    place_bits, column_bits = len(owners).bit_length(), width.bit_length()
    keys = (owners << column_bits | columns) << place_bits | np.arange(len(owners))
    keys.sort()
    cells = keys >> place_bits
    first = np.empty(len(cells), dtype=np.bool_)
    first[:1] = True
    np.not_equal(cells[1:], cells[:-1], out=first[1:])
    places = np.empty_like(keys)
    places[keys & ((1 << place_bits) - 1)] = first.cumsum() - 1
    cells = cells[first]
    return cells >> column_bits, cells & ((1 << column_bits) - 1), places


def sums(places: Ints, values: Floats | Ints | Mask | None, size: int = 0) -> Floats:
    """Adds each value, or else 1, to its place."""
    return cast(Floats, np.bincount(places, values, size))


def add_up(owners: Ints, columns: Ints, scores: Floats, width: int) -> Scored:
    owners, columns, places = merge(owners, columns, width)
    return Scored(owners, columns, sums(places, scores))
