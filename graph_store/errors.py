"""What the store raises. Each message is written for the user and names the cause."""


class StoreError(Exception):
    """The root of the store's errors."""


class NotFound(StoreError):
    """No such graph or node."""


class InvalidData(StoreError):
    """A batch, a file or a name that cannot be accepted as it is."""


class TooLarge(StoreError):
    """Input past a stated limit."""


class StorageFull(StoreError):
    """The disk has no room for this write. Nothing of it was stored."""


class FolderUnusable(StoreError):
    """The data folder is held by another process, damaged, or of a newer format."""
