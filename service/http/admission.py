"""Bounds what a worker holds at once, so that overload means a quick 503 and not more memory."""

from bipnet.bundle.errors import OverloadError


class Room:
    """A budget of requests, or of bytes."""

    def __init__(self, size: int) -> None:
        self._free = size

    def require(self) -> None:
        if self._free <= 0:
            raise OverloadError

    def take(self, amount: int) -> None:
        """Any amount fits while some room is left, so a large request is not starved by small ones."""
        self.require()
        self._free -= amount

    def give_back(self, amount: int) -> None:
        self._free += amount
