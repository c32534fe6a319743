"""One file a network. The file's name is the value of `--model`, and its `NETWORK` is the class."""

import pkgutil


def names() -> list[str]:
    """Found without importing them, which would load torch."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__))
