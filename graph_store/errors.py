"""What the store raises. Each message is written for the user and names the cause."""


class StoreError(Exception):
    """The root of the store's errors."""


class NotFound(StoreError):
    """No such graph, node or model."""


class InvalidData(StoreError):
    """A batch, a file or a name that cannot be accepted as it is."""


class WouldReplace(InvalidData):
    """A change that would replace values which were not meant to be replaced."""


class TooLarge(StoreError):
    """Input past a stated limit."""


class StorageFull(StoreError):
    """The disk has no room for this write. Nothing of it was stored."""


class FolderUnusable(StoreError):
    """The data folder is held by another process, damaged, or of a newer format."""
