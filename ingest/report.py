"""What was read from a file, and what was not."""

from dataclasses import dataclass, field
from typing import Self

from bipnet.bundle.errors import DataError

MOST_UNREADABLE = 0.01


@dataclass
class FileReport:
    file: str
    columns: dict[str, str]
    rows: int = 0
    notes: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    @classmethod
    def of_header(cls, file: str, names: list[str], positions: dict[str, int]) -> Self:
        ignored = [name for at, name in enumerate(names) if name and at not in positions.values()]
        return cls(file, {role: names[at] for role, at in positions.items()}, ignored=ignored)

    def note(self, count: int, what: str, example: object = None) -> None:
        if count:
            self.notes.append(f"{count:,} {what}{_such_as(example)}")

    def unreadable(self, count: int, what: str, example: object, outcome: str, remedy: str = "") -> None:
        """A stray bad value is noted. Many mean that the file is being misread."""
        if count > max(1, self.rows * MOST_UNREADABLE) or 0 < self.rows <= count:
            problem = f"{count:,} of {self.rows:,} rows have {what}{_such_as(example)}"
            raise DataError(f"{self.file}: {problem}{remedy and '; '}{remedy}")
        self.note(count, f"with {what}: {outcome}", example)

    def lines(self) -> list[str]:
        mapping = ", ".join(f"{role}={name!r}" for role, name in self.columns.items())
        if self.ignored:
            mapping += f"; not used: {', '.join(repr(name[:40]) for name in self.ignored[:40])}"
        return [f"{self.file}: {self.rows:,} rows; {mapping}", *(f"  {note}" for note in self.notes)]


def _such_as(example: object) -> str:
    return "" if example is None else f" (such as {str(example)[:120]!r})"
