"""Rows as a table."""

from collections.abc import Sequence

import numpy as np

from ...core import Table


def table_of(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    return {name: np.array([row[index] for row in rows]) for index, name in enumerate(columns)}
