"""The table of differences between two groups, in few enough columns for a terminal or a page."""

import numpy as np

from .display import format_number
from .result import Result
from .types import Table


def readable_differences(result: Result, *, mean: str = "mean of {}") -> dict[str, Table]:
    """Tables of text by their captions: the chosen measures, then those that are only described.

    `mean` makes a group's name a heading, which must differ from those of the other columns.
    """
    table, groups = result.tables["differences"], result.settings["groups"]
    if "role" not in table:
        # As the first release stored it.
        return {"differences": table}
    text = {
        name: np.array([format_number(x) if np.isfinite(x) else "" for x in table[name].tolist()])
        for name in ("first", "second", "difference", "low", "high", "p")
    }
    rows = range(len(table["measure"]))
    units = [f" ({unit})" if unit else "" for unit in table["unit"].tolist()]
    low, high = text["low"], text["high"]
    columns = {
        "sheet": table["sheet"],
        "measure": [f"{table['measure'][row]}{units[row]}" for row in rows],
        mean.format(groups["names"][0]): text["first"],
        mean.format(groups["names"][1]): text["second"],
        "n": [f"{table['n_first'][row]}, {table['n_second'][row]}" for row in rows],
        "change": text["difference"],
        "95% interval": [f"{low[row]} to {high[row]}" if low[row] else "" for row in rows],
        "p": text["p"],
        "left out": table["left_out"],
    }
    if len(set(table["sheet"].tolist())) == 1:
        del columns["sheet"]
    described, count = table["role"] == "described", groups["tests"]
    chosen = f"Tested, with a correction for {count} test{'s' * (count > 1)}"
    parts = {
        chosen if count else "Chosen, but not testable": ~described,
        "Only described: uncorrected, so about 1 interval in 20 excludes 0 by chance": described,
    }
    return {
        caption: {name: cells for name, one in columns.items() if any(cells := np.array(one)[kept])}
        for caption, kept in parts.items()
        if kept.any()
    }
