"""The images that drive each patch most and least."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core import Array, Table
from ...measures.moments import z_score_batches
from ...measures.repeats import IMAGE_COLUMNS, first_of_each, images_of, sum_by
from .study import Study

SHOWN = 5
"""At each end."""


def preferred_images(study: Study, patches: Sequence[Array]) -> Table:
    """For patches as masks over the study's units. The repeats of an image are averaged.

    A response is the mean over the patch's units, each standardized over all stimuli.
    """
    stimuli, count = study.responses.stimuli, study.responses.stimulus_count
    members = np.array(patches)
    deviation = study.moments.deviation.copy()
    deviation[study.units[~members.any(axis=0)]] = 0
    weights = members[:, members.any(axis=0)] / np.maximum(members.sum(axis=1, keepdims=True), 1)
    batches = z_score_batches(
        study.responses, replace(study.moments, deviation=deviation), range(count)
    )
    means = np.vstack([batch @ weights.T.astype(np.float32) for _, batch in batches])
    image = images_of(stimuli, count)
    means = sum_by(image, means) / np.bincount(image)[:, None]
    shown = min(SHOWN, len(means) // 2)
    ranks = np.r_[:shown, len(means) - shown : len(means)]
    picked = np.argsort(-means, axis=0, kind="stable")[ranks].T
    rows = first_of_each(image)[picked].ravel()
    names = next((stimuli[name] for name in IMAGE_COLUMNS if name in stimuli), np.full(count, ""))
    table = {
        "patch": np.repeat(np.arange(len(members)), ranks.size),
        "rank": np.tile(ranks + 1, len(members)),
        "response": np.take_along_axis(means.T, picked, axis=1).ravel(),
        "stimulus": rows,
        "category": stimuli["category"][rows].astype(str),
        "name": names[rows].astype(str),
    }
    return table | {name: stimuli[name][rows] for name in ("file", "checksum") if name in stimuli}
