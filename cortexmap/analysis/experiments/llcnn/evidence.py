"""What is measured on each network, the file that keeps it, and how a claim reads it."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .... import __version__
from ....core import CortexmapError, Measure, Responses, Result, Table
from ....io import Destination, read_records
from ....io.records import format_record
from ....measures.correlation import correlation_by_distance
from ....networks.extraction import record_responses
from ....networks.network import Network
from ....networks.robustness import analyze_robustness
from ....networks.wiring import analyze_wiring
from ....stimuli.choosing import load_stimuli
from ....stimuli.images import find_images
from ....stimuli.sets import Stimuli, image_folder, join
from ...arranging.methods import random
from ...it import analyze_it
from ...v1 import analyze_v1
from ..claims import Claim, difference, make_claim, needing
from ..llcnn_plan import MAIN, NARROW, PAPER_SIZE, PLAIN, RANDOM, SLOW, TDANN, UNTRAINED, Plan

V1_SHEET = "layer1"
IT_SHEETS: tuple[str, ...] = ("layer3", "layer4")
NO_MANS_LAND = "no-man's land"
_WIRING_IMAGES = 200

Reading = Callable[[str], Measure]
"""One measure of the network with the given name."""


@dataclass(frozen=True)
class Evidence:
    """Results by network, then by topic: v1, floc:SHEET, animacy:SHEET, wiring, robustness."""

    results: dict[str, dict[str, Result]]

    def add(self, network: str, results: dict[str, Result]) -> None:
        """A topic that starts with `RANDOM` is of that control, which counts as a network."""
        for topic, result in results.items():
            owner, _, topic = topic.rpartition(" ")
            self.results.setdefault(owner or network, {})[topic] = result

    def get(self, network: str, topic: str) -> Result | None:
        return self.results.get(network, {}).get(topic)

    def lacks(self, network: str, topic: str) -> str | None:
        """Why there is no such result, or None if there is."""
        if network not in self.results:
            return f"there is no {network} network"
        if (result := self.get(network, topic)) is None:
            option = "`animacy=`" if topic.startswith("animacy") else "the folder of images"
            return f"it needs {option}"
        return None if result.measures else " ".join(result.notes)

    def measure(self, network: str, topic: str, name: str) -> Measure:
        if reason := self.lacks(network, topic):
            return Measure.withheld(reason)
        measures = self.results[network][topic].measures
        return measures.get(name, Measure.withheld("the sheet cannot support it"))

    def table(self, network: str, topic: str, name: str) -> Table:
        result = self.get(network, topic)
        return result.tables.get(name, {}) if result else {}

    def parameter(self, network: str, name: str) -> Any:
        """Its ``kernel``, ``range`` or ``class_count``; None if it has none."""
        result = self.get(network, "wiring")
        return result.source.get("parameters", {}).get(name) if result else None

    def patches(self, network: str, column: str, images: str = "floc") -> list[float | str]:
        """One column of the patches of both deep sheets."""
        tables = (self.table(network, f"{images}:{sheet}", "patches") for sheet in IT_SHEETS)
        return [item for table in tables for item in table.get(column, np.empty(0)).tolist()]

    def reading(self, topic: str, name: str) -> Reading:
        return lambda network: replace(self.measure(network, topic, name), unit="")

    def exceeds(
        self,
        name: str,
        statement: str,
        paper: str,
        what: str,
        reading: Reading,
        *,
        topic: str,
        pair: tuple[str, str],
    ) -> Claim:
        """That the first of a `pair` of networks has more of something. Ours is the main one's."""
        test, gap = f"{what}, {pair[0]} minus {pair[1]}", difference(*map(reading, pair))
        claim = beside_controls(name, statement, paper, test, reading, above=0, gap=gap)
        absent = (self.lacks(network, topic) for network in pair)
        other = next(network for network in pair if network != MAIN)
        return needing(claim, *absent, self._not_comparable(topic, MAIN, other))

    def _not_comparable(self, topic: str, first: str, second: str) -> str | None:
        """Why two networks that a user gave do not make the comparison that their names promise."""
        ranges, classes = (
            [self.parameter(network, name) for network in (first, second)]
            for name in ("range", "class_count")
        )
        if second == NARROW and None not in ranges and ranges[1] >= ranges[0]:
            return f"the range of {NARROW} ({ranges[1]}) is not below that of {first} ({ranges[0]})"
        if second == SLOW and ranges[0] != ranges[1]:
            return f"{first} and {SLOW} end at different ranges"
        if topic == "robustness" and classes[0] != classes[1]:
            return f"{first} has {classes[0]} classes, and {second} has {classes[1]}"
        return None


def beside_controls(
    name: str, statement: str, paper: str, test: str, reading: Reading, **bounds: Any
) -> Claim:
    """`make_claim` for the main network, with the same reading of the controls."""
    bounds |= {"plain_control": reading(PLAIN), "untrained_control": reading(UNTRAINED)}
    if statement.startswith(("IT", "Animacy")):
        bounds["random_control"] = reading(RANDOM)
    return make_claim(name, statement, paper, test, reading(MAIN), **bounds)


@dataclass(frozen=True)
class Examination:
    """How every network is measured."""

    plan: Plan
    validation: Path | None
    seed: int
    device: str

    def fingerprint(self) -> str:
        """Of the options and the images' names. Taking it also checks that each set is there."""
        plan, size = self.plan, PAPER_SIZE
        folders = filter(None, [self.validation, plan.animacy])
        names = [self._categories(size).table["name"].tolist(), *map(find_images, folders)]
        options = plan.quick_attack, plan.attack_images, plan.classes, plan.positions, self.seed
        return hashlib.sha256(repr([__version__, RANDOM, options, names]).encode()).hexdigest()

    def results(self, name: str, network: Network, file: Path) -> dict[str, Result]:
        """From `file` if it holds this network's, measured in the same way. Or else anew."""
        inputs = {
            "kind": "inputs",
            "network": network.provenance().to_record(),
            "fingerprint": self.fingerprint(),
        }
        records = read_records(file) if file.exists() else [{}]
        if records[0] != inputs:
            measured = self._measure(name, network)
            records = [inputs, *(one.to_record() | {"topic": topic} for topic, one in measured)]
            text = "".join(format_record(record) + "\n" for record in records)
            Destination(file, "replace").write(lambda temporary: temporary.write_text(text))
        return {record["topic"]: Result.from_record(record) for record in records[1:]}

    def _measure(self, name: str, network: Network) -> Iterable[tuple[str, Result]]:
        size, seed, device = network.input_size, self.seed, self.device
        if name != TDANN:
            gratings = record_responses(network, device=device)
            yield "v1", _or_reason(partial(analyze_v1, gratings[V1_SHEET], seed=seed))
            sets = {"floc": self._categories(size), "animacy": self.plan.animacy}
            for images, stimuli in sets.items():
                responses = record_responses(network, stimuli, device=device) if stimuli else {}
                for sheet in IT_SHEETS if responses else ():
                    analysis = partial(analyze_it, responses[sheet], seed=seed)
                    yield f"{images}:{sheet}", _or_reason(analysis)
                    if name == MAIN:
                        control = partial(_random_control, responses[sheet], seed)
                        yield f"{RANDOM} {images}:{sheet}", _or_reason(control)
        shown = self.validation or self.plan.floc
        yield (
            "wiring",
            analyze_wiring(network, shown, count=_WIRING_IMAGES, seed=seed, device=device),
        )
        if self.validation is not None:
            yield "robustness", self._attack(network, self.validation)

    def _categories(self, size: int) -> Stimuli:
        sets = [load_stimuli(self.plan.floc, size)]
        if self.plan.no_mans_land:
            extra = image_folder(self.plan.no_mans_land, size)
            extra.table["category"] = np.full(len(extra), NO_MANS_LAND)
            sets.append(extra)
        return join(sets)

    def _attack(self, network: Network, images: Path) -> Result:
        # An L2 budget is spread over all pixels, so the paper's 1 scales with the image's side.
        epsilon = network.input_size / PAPER_SIZE
        return analyze_robustness(
            network,
            images,
            epsilon=epsilon,
            curve=(epsilon / 4, epsilon / 2, 1),
            crop=True,
            quick=self.plan.quick_attack,
            count=self.plan.attack_images,
            classes=None if network.classes else self.plan.classes,
            seed=self.seed,
            device=self.device,
        )


def _random_control(responses: Responses, seed: int) -> Result:
    """A smooth random readout of a sheet's own units, with its shape and smoothness."""
    curve = correlation_by_distance(responses, seed=seed)
    # Under a Gaussian blur, the correlation at distance d is exp(-d²/4σ²).
    near = np.clip((curve.mean[0] - curve.overall) / (1 - curve.overall + 1e-9), 0.02, 0.999)
    sigma = curve.pairs.distance[0] / np.sqrt(-4 * np.log(near))
    readout = random(responses, responses.sheet, sigma, np.random.default_rng(seed))
    return analyze_it(replace(responses, values=readout(responses.values[:])), seed=seed)


def _or_reason(analysis: Callable[[], Result]) -> Result:
    """A sheet with no tuned unit is a finding, and should not cost the network's other ones."""
    try:
        return analysis()
    except CortexmapError as error:
        return Result(kind="withheld", notes=[str(error)])
