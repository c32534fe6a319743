"""Array types, and arrays read from a file."""

from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]


class Rows(Protocol):
    """A table of floats, or what stands in for one."""

    def take(self, rows: Ints, /, axis: int) -> Floats: ...


def mapped(path: Path, mode: Literal["r", "c"] = "r") -> NDArray[Any]:
    """Mapped, so that workers share it; as a plain array, which indexes faster than np.memmap."""
    return np.asarray(np.load(path, mmap_mode=mode))
