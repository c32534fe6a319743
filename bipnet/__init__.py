"""Price-aware recommendations for shops whose visitors are anonymous."""

from typing import TYPE_CHECKING

from bipnet.bundle.errors import BipnetError, BundleError, RequestError, StoreError, UnknownItemError

if TYPE_CHECKING:
    from bipnet.service.recommender import Recommender

__all__ = ["BipnetError", "BundleError", "Recommender", "RequestError", "StoreError", "UnknownItemError"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `bipnet --help` does not wait for onnxruntime.
    if name == "Recommender":
        from bipnet.service.recommender import Recommender

        return Recommender
    raise AttributeError(f"module 'bipnet' has no attribute {name!r}")
