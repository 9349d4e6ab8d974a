"""The names in records, such as ``orientation_similarity_at_2``, as words in a report's text."""

import re
from collections.abc import Callable

from ..core.result import split_panel
from .contents import Received, parameters_of
from .document import words

# Not within a path, a flag, an argument or module:name.
_NAME = re.compile(r"(?<![\w./\\`=:-])[a-z][a-z0-9]*(?:_[a-z0-9]+)+(?![\w=(/\\`-]|[.:]\w)")
# A comparison's notes name these where its tables lack them.
_OF_COMPARISONS = re.compile(
    r"\w+_(similarity_at_\d|(scale|modes)_octaves|crossing_angle|saturation)"
    r"|(fracture|linear_zone|curl)_share|singularity_density|turning_spread|sixfold_order"
    r"|stream_index|od_centering"
)
_FIELDS = {"spatial_frequency", "ocular_dominance", "direction_selectivity"}
_COLUMNS = ("measure", "name", "ruled_out_by")


def rewording(received: Received) -> Callable[[str], str]:
    """Puts our names in these records into words. The user's own names stay as they were typed."""
    ours, theirs = set(_FIELDS), set(received.data)
    for result in received.results:
        keys = [*result.measures, *(split_panel(result, key)[1] for key in result.maps)]
        for table in result.tables.values():
            columns = (table[name].tolist() for name in _COLUMNS if name in table)
            if "name" not in table or result.kind == "fit":
                keys += [
                    key for column in columns for row in column for key in str(row).split(", ")
                ]
        ours |= {key.partition(":")[0] for key in [*keys, *parameters_of(result)]}
        theirs |= {key.partition(":")[2] for key in keys} - _FIELDS
        theirs |= {str(result.sheet), *result.labels.values()}

    def reworded(match: re.Match[str]) -> str:
        name = match[0]
        if name in theirs or not (name in ours or _OF_COMPARISONS.fullmatch(name)):
            return name
        text = re.sub(r"similarity at \d$", r"\g<0> half distances", words(name))
        starts_sentence = match.start() == 0 and match.string.endswith(".")
        return text[0].upper() + text[1:] if starts_sentence else text

    return lambda text: _NAME.sub(reworded, text)
