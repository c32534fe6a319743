"""The one place that chooses between the CPU and a GPU."""

from functools import partial
from typing import NamedTuple

from bipnet.bundle.contents import INDEX, Bundle
from bipnet.bundle.errors import SettingsError
from bipnet.service.finders.accelerator import cuda
from bipnet.service.finders.interface import Finder, MakeFinder
from bipnet.service.finders.resident import ResidentFinder
from bipnet.service.finders.scan import ScanFinder
from bipnet.service.shelf import Shelf


class Choice(NamedTuple):
    make_finder: MakeFinder
    device: str
    reason: str


def choose_device(asked: str) -> Choice:
    if asked not in ("auto", "cpu", "cuda"):
        raise SettingsError(f"device {asked!r}: choose auto, cpu or cuda")
    if asked == "cpu":
        return Choice(on_cpu, "cpu", "it was asked for")
    try:
        accelerator = cuda()
    except SettingsError as error:
        if asked == "cuda":
            raise SettingsError(f"--device cuda: {error}") from None
        return Choice(on_cpu, "cpu", str(error))
    reason = "it was asked for" if asked == "cuda" else "CUDA works here"
    return Choice(partial(ResidentFinder.checked, accelerator), "cuda", reason)


def on_cpu(bundle: Bundle, shelf: Shelf) -> Finder:
    if not (bundle.folder / INDEX).exists():
        return ScanFinder(bundle, shelf)
    from bipnet.service.finders.index import IndexFinder  # FAISS is slow to load, and most shops need none

    return IndexFinder.open(bundle, shelf)
