"""A warning in a result."""

from pccsim.schema.metrics import Record


class Caveat(Record):
    """A warning that a figure may not mean what it seems to."""

    kind: str
    message: str
    setting: str | None = None
