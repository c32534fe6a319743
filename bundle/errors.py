"""Every error that bipnet raises on purpose. Each message is one line that a user can act on."""


class BipnetError(Exception):
    """Base of all bipnet errors."""

    exit_code = 1


class DataError(BipnetError):
    """An event log or item file cannot be read, or holds too little to learn from."""


class SettingsError(BipnetError):
    """A setting is unknown, out of range or cannot be met on this machine."""


class BundleError(BipnetError):
    """A bundle or training run is missing, damaged or of an unknown format."""


class ExportError(BipnetError):
    """A network could not be trained or exported faithfully."""


class RefusedError(BipnetError):
    """A new version may not take the live one's place."""

    exit_code = 3


class BusyError(BipnetError):
    """Another export is running in the same folder."""

    exit_code = 4


class StoreError(BipnetError):
    """The store of catalogue changes and sessions cannot be reached, read or written."""


class OverloadError(BipnetError):
    """Too many requests are waiting."""


class RequestError(BipnetError, ValueError):
    """A request is malformed or past a limit."""


class UnknownItemError(RequestError):
    """The item that a request is about is not in the catalogue."""
