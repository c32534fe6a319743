"""What was read from a file, and what was not."""

from dataclasses import dataclass, field

from bipnet.bundle.errors import DataError

MOST_UNREADABLE = 0.01


@dataclass
class FileReport:
    file: str
    columns: dict[str, str]
    rows: int = 0
    notes: list[str] = field(default_factory=list)

    def note(self, count: int, what: str, example: object = None) -> None:
        if count:
            self.notes.append(f"{count:,} {what}{_such_as(example)}")

    def unreadable(self, count: int, what: str, example: object, outcome: str) -> None:
        """A stray bad value is noted. Many mean that the file is being misread."""
        if count > max(1, self.rows * MOST_UNREADABLE) or 0 < self.rows <= count:
            raise DataError(f"{self.file}: {count:,} of {self.rows:,} rows have {what}{_such_as(example)}")
        self.note(count, f"with {what}: {outcome}", example)

    def lines(self) -> list[str]:
        mapping = ", ".join(f"{role}={name!r}" for role, name in self.columns.items())
        return [f"{self.file}: {self.rows:,} rows; {mapping}", *(f"  {note}" for note in self.notes)]


def _such_as(example: object) -> str:
    return "" if example is None else f" (such as {str(example)[:120]!r})"
