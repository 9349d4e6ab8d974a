"""Two maps of one place against each other: two sessions, two checkpoints, two t maps."""

import os
from collections.abc import Sequence
from functools import partial

from ....core import DataLike, Result, as_sheet_data
from ....core.converting import only_sheet
from ....io import DataFile
from ...files import analyze_one
from .sheets import compare_sheets, with_second_file


def compare_maps(
    first: DataLike,
    second: DataLike,
    *,
    align: bool = False,
    fields: Sequence[str] = (),
    seed: int = 0,
) -> Result:
    """How alike two maps of one place are, against chance and against what the trials allow.

    Parameters
    ----------
    first, second : FeatureMap, Responses, array_like, DataFrame, Dataset or path
        One sheet each. The second is read at the positions of the first's units.
    align : bool
        Whether to shift and turn the second to fit first. Chance then gets the same search.
    fields : sequence of str
        Such as "orientation" or "t:faces". Left out, all that both have. The first of them
        gives ``map_similarity``, and guides the alignment.
    seed : int
        Seeds the unrelated maps.

    Returns
    -------
    Result
        Of kind ``similarity``, with lengths in the first's unit. Its `features` hold each
        ``difference_FIELD``, second minus first, at the first's resolution.
        docs/two-recordings.md defines the measures.
    """
    compare = partial(compare_sheets, align=align, fields=fields, seed=seed)
    if not isinstance(second, str | os.PathLike):
        return analyze_one(first, partial(compare, second=as_sheet_data(second)))
    file, contents = DataFile.named(second).read()
    sheet = only_sheet(contents.sheets, os.fspath(second))
    result = analyze_one(first, partial(compare, second=contents.sheets[sheet]))
    return with_second_file(result, file, sheet)
