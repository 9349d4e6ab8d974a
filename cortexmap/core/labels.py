"""Labels: names and text that place a file in a series, and travel in each record's source."""

import re
from collections.abc import Mapping

from .errors import UsageError

CLOCKS = ("step", "epoch")
"""The labels that a series can run along, the preferred one first."""
OF_A_RUN = (*CLOCKS, "seed")
"""These tell the members of one condition apart. Any other label names the condition."""
NAME = re.compile(r"\w[\w.-]*")


def as_labels(labels: Mapping[str, object]) -> dict[str, str]:
    """A user's labels, checked, with each value as text."""
    if not isinstance(labels, Mapping):
        raise UsageError(f"`labels=` is {labels!r}. Give names and values, as {{'seed': 1}}.")
    for name, value in labels.items():
        if not (isinstance(name, str) and NAME.fullmatch(name) and str(value).strip()):
            raise UsageError(
                f"The label {name!r} is {value!r}. Give it a value, and a name of letters, digits, "
                "'_', '.' and '-'."
            )
    return {name: str(value) for name, value in labels.items()}


def labels_in(source: object) -> dict[str, str]:
    """The labels of a record's ``source``."""
    labels = source.get("labels") if isinstance(source, Mapping) else None
    items = labels.items() if isinstance(labels, Mapping) else ()
    return {str(name): str(value) for name, value in items}


def label_columns(source: object) -> dict[str, str]:
    """The same for a table, under names that no other column has."""
    return {f"label_{name}": value for name, value in labels_in(source).items()}
