"""The one place that chooses between the CPU and a GPU."""

import logging
from functools import partial
from typing import NamedTuple

from bipnet.bundle.contents import INDEX, Bundle
from bipnet.bundle.errors import SettingsError
from bipnet.service.finders.accelerator import cuda
from bipnet.service.finders.interface import Finder, MakeFinder
from bipnet.service.finders.resident import ResidentFinder
from bipnet.service.finders.scan import ScanFinder
from bipnet.service.logs import report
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
    on_cuda = partial(ResidentFinder.checked, accelerator)
    if asked == "cuda":
        return Choice(on_cuda, "cuda", "it was asked for")
    return Choice(partial(_or_on_cpu, on_cuda), "cuda", "CUDA works here")


def _or_on_cpu(make_finder: MakeFinder, bundle: Bundle, shelf: Shelf) -> Finder:
    try:
        return make_finder(bundle, shelf)
    except Exception as error:  # onnxruntime's errors, a full card among them, share no base class
        report(logging.WARNING, "the GPU cannot serve this version, so the CPU will", reason=str(error))
        return on_cpu(bundle, shelf)


def on_cpu(bundle: Bundle, shelf: Shelf) -> Finder:
    if not (bundle.folder / INDEX).exists():
        return ScanFinder(bundle, shelf)
    from bipnet.service.finders.index import IndexFinder  # FAISS is slow to load, and most shops need none

    return IndexFinder.open(bundle, shelf)
