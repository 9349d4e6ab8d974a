"""What the V1 and IT batteries share of ``protocol="tdann"``."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..core import Array, Findings, Measure, Sheet
from ..measures.tdann.smoothness import BINS, difference_curves, mean_score

Protocol = Literal["tdann"]
REFERENCE = "Margalit et al. 2023 (TDANN's code)"
_WHOSE = (
    "What is named tdann_ follows TDANN's definitions, to stand beside their published numbers. "
    "Everything else follows cortexmap's."
)


def protocol_option() -> Any:
    return Field(
        default=None,
        description="Also measure by TDANN's own definitions. Those measures are named tdann_...",
    )


def labeled(findings: Findings, method: str, **settings: Any) -> Findings:
    """`findings` with every name marked as TDANN's."""

    def marked(items: dict[str, Any]) -> dict[str, Any]:
        return {f"tdann_{name}": item for name, item in items.items()}

    details = {"method": f"By TDANN's definitions: {method}", "references": [REFERENCE]}
    return Findings(
        measures=marked(findings.measures),
        tables=marked(findings.tables),
        fields=marked(findings.fields),
        settings={"tdann": details | settings},
        notes=[_WHOSE, *findings.notes],
    )


def scale_to(side: float, sheet: Sheet, notes: list[str]) -> float:
    """TDANN's mm in one length of the sheet. Without a scale, it is as large as theirs."""
    if sheet.length_unit == "mm":
        return 1.0
    notes.append(f"For TDANN's definitions, the sheet counts as {side:g} mm a side, like theirs.")
    spans = np.ptp(np.array([sheet.x, sheet.y])[:, sheet.mask.ravel()], axis=1)
    return side / float(np.sqrt(spans.prod()) or spans.max() or 1)


def positions_in(sheet: Sheet, units: Array, scale: float) -> tuple[Array, Array]:
    """The units' x, y from 0 in TDANN's mm, and the place on the sheet that became 0."""
    places = np.column_stack([sheet.x[units], sheet.y[units]])
    corner = places.min(axis=0)
    return (places - corner) * scale, corner


def smoothness_of(
    positions: Array,
    values: Array,
    reach: float,
    draws: tuple[int, int],
    rng: np.random.Generator,
    period: float | None = None,
) -> Measure:
    """Their score, with that of shuffled positions as chance."""
    score, chance = (
        mean_score(difference_curves(positions, one, reach, draws, rng, period))
        for one in (values, rng.permutation(values))
    )
    if np.isnan(score):
        return Measure.withheld(
            f"the units that TDANN keeps are alike, or lack pairs in its first bins "
            f"of {reach / BINS:.2g} mm"
        )
    return Measure(value=score, chance=chance)
