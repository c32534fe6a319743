"""What was read from a shop's files, and what was not."""

from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any, NamedTuple, Self

from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import Positions, listed

MOST_UNREADABLE = 0.01
LONGEST_EXAMPLE = 160


@dataclass
class Source:
    """A file, or a sheet of one."""

    name: str
    columns: dict[str, list[str]] = field(default_factory=dict)  # by role
    ignored: list[str] = field(default_factory=list)
    rows: int = 0

    @classmethod
    def of_header(cls, name: str, names: list[str], positions: dict[str, Positions]) -> Self:
        used = {at for each in positions.values() for at in each}
        ignored = [column for at, column in enumerate(names) if column and at not in used]
        return cls(name, {role: [names[at] for at in each] for role, each in positions.items()}, ignored)

    @property
    def mapping(self) -> str:
        mapping = ", ".join(f"{role}={'+'.join(map(repr, names))}" for role, names in self.columns.items())
        if self.ignored:
            mapping += f"; not used: {listed(self.ignored)}"
        return mapping


class Dropped(NamedTuple):
    rows: int
    example: str | None


@dataclass
class Report:
    """On the event log, or on the item file. Every row that was read is either kept or dropped."""

    sources: list[Source] = field(default_factory=list)
    dropped: dict[str, Dropped] = field(default_factory=dict)  # by reason
    notes: list[str] = field(default_factory=list)

    @property
    def file(self) -> str:
        return _named(self.sources)

    @property
    def rows(self) -> int:
        return sum(source.rows for source in self.sources)

    @property
    def kept(self) -> int:
        return self.rows - sum(each.rows for each in self.dropped.values())

    def has(self, *roles: str) -> bool:
        return any(role in source.columns for source in self.sources for role in roles)

    def drop(self, count: int, reason: str, example: str | None) -> None:
        if count:
            before = self.dropped.get(reason, Dropped(0, example[:LONGEST_EXAMPLE] if example else None))
            self.dropped[reason] = before._replace(rows=before.rows + count)

    def note(self, count: int, what: str, example: object = None) -> None:
        if count:
            self.notes.append(f"{count:,} {what}{such_as(example)}")

    def refuse_many(
        self, count: int, what: str, example: object, remedy: str, source: Source | None = None
    ) -> None:
        """A stray bad value is passed over. Many mean that the file is being misread."""
        name, rows = (source.name, source.rows) if source else (self.file, self.rows)
        if count > max(1, rows * MOST_UNREADABLE) or 0 < rows <= count:
            raise DataError(f"{name}: {count:,} of {rows:,} rows have {what}{such_as(example)}; {remedy}")

    def lines(self) -> list[str]:
        lines = [
            f"{self.file}: {self.rows:,} rows read, {self.kept:,} kept, {self.rows - self.kept:,} dropped"
        ]
        sources = [source for source in self.sources if source.columns]
        groups = [(mapping, list(alike)) for mapping, alike in groupby(sources, lambda each: each.mapping)]
        for mapping, alike in groups:
            lines.append(f"  columns{f' of {_named(alike)}' if len(groups) > 1 else ''}: {mapping}")
        return [*lines, *(f"  {line}" for line in (*self.drops(), *self.notes))]

    def drops(self) -> list[str]:
        return [
            f"dropped {rows:,}: {reason}{such_as(example)}"
            for reason, (rows, example) in self.dropped.items()
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "files": [asdict(source) for source in self.sources],
            "read": self.rows,
            "kept": self.kept,
            "dropped": [{"reason": reason, **each._asdict()} for reason, each in self.dropped.items()],
            "notes": self.notes,
        }


def such_as(example: object) -> str:
    return "" if example is None else f" (such as {str(example)[:LONGEST_EXAMPLE]!r})"


def _named(sources: list[Source]) -> str:
    return sources[0].name + (f" and {len(sources) - 1:,} more" if len(sources) > 1 else "")
