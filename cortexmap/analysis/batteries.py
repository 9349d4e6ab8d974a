"""What a battery is, which there are, and which of them suit some data."""

import re
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..core import (
    CortexmapError,
    FeatureMap,
    Findings,
    Measure,
    Responses,
    Result,
    SheetData,
    UsageError,
    preference_names,
)
from ..core.parameters import Parameters
from ..core.registry import PluginError, Registry
from .surfaces import at_true_size, back_on

Topic = Callable[[Any], Findings]


class Seeded:
    """The base of what a battery's topics receive."""

    seed: int

    def rng(self, topic: str) -> np.random.Generator:
        """A generator that does not depend on which other topics run.

        Parameters
        ----------
        topic : str
            The name of the topic that draws from it.

        Returns
        -------
        numpy.random.Generator
        """
        return np.random.default_rng([self.seed, zlib.crc32(topic.encode())])


@dataclass(frozen=True, kw_only=True, eq=False)
class Battery:
    """Measures that are taken together. Declaring one gives it its command and its reports.

    Call it as ``battery(data, seed=0, topics=None, **options)`` for a `Result`.

    Parameters
    ----------
    name
        The ``kind`` of its results, and its command: ``cortexmap analyze NAME``.
    description
        The command's help. Its first line is shown in the list of batteries.
    applies_to
        Whether a sheet gets this battery when the user names none, as in a report.
    topics
        Functions from what `prepare` gives to `Findings`, in the order in which they run.
    options
        A parameter class. Each field is a keyword in Python and an option of the command.
    prepare
        Takes the data, the options and the seed. It refuses unfit data with a `CortexmapError`,
        or gives what every topic receives, whose ``notes`` go into the result. Left out, topics
        receive the data, and data that the battery does not apply to are refused.
    promised
        Measures that every result has, with a reason in place of a value where need be.
    summary
        Puts a result into a sentence or two, for the top of a report.
    protocols
        Other authors' definitions, by name. The one that the option ``protocol`` names runs after
        the `topics`, whichever of those are chosen.
    """

    name: str
    description: str
    applies_to: Callable[[SheetData], bool]
    topics: Mapping[str, Topic]
    options: type[Parameters] = Parameters
    prepare: Callable[[SheetData, Any, int], Any] | None = None
    promised: Collection[str] = ()
    summary: Callable[[Result], str] | None = None
    protocols: Mapping[str, Topic] = field(default_factory=dict)

    @cached_property
    def all_topics(self) -> Registry[Topic]:
        """The declared `topics`, then those that other packages add."""
        return Registry(f"cortexmap.topics.{self.name}", "topic", self.topics)

    def __call__(
        self,
        data: SheetData,
        *,
        seed: int = 0,
        topics: Collection[str] | None = None,
        **options: Any,
    ) -> Result:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise UsageError(f"`seed=` is {seed!r}. Give a whole number, 0 or more.")
        chosen, settings = self.choose_topics(topics), self.options(**options)
        # The products are small, and idle threads of BLAS would spin against the one that reads.
        with threadpool_limits(1, "blas") if isinstance(data, Responses) else nullcontext():
            protocol = self.protocols.get(getattr(settings, "protocol", ""))
            sized, scale = at_true_size(data)
            subject = self._subject(sized, settings, seed)
            result = self._run(sized, subject, chosen, protocol, seed, topics is None)
        if sized is not data:
            result = back_on(data.sheet, result, scale)
        # What an export needs to compute the same maps again.
        given = settings.model_dump(mode="json", exclude_defaults=True)
        if given or topics is not None:
            result.settings["call"] = {
                "options": given,
                "topics": None if topics is None else chosen,
            }
        return result

    def _run(
        self,
        data: SheetData,
        subject: Any,
        chosen: list[str],
        protocol: Topic | None,
        seed: int,
        is_whole: bool,
    ) -> Result:
        result = Result(kind=self.name, length_unit=data.sheet.length_unit, settings={"seed": seed})
        result.notes += getattr(subject, "notes", ())
        if isinstance(data, FeatureMap):
            # A stored file opens whatever its angles are.
            result.notes += data.doubtful_angles()
        for name in chosen:
            try:
                result.add(self._findings(name, subject, result))
            except PluginError as error:
                if not is_whole:
                    raise
                result.notes.append(str(error))
        if protocol:
            result.add(protocol(subject))
        for name in self.promised:
            result.measures.setdefault(name, Measure.withheld("its topic was not run"))
        # The measures of the whole sheet come before those of one label, such as area:faces.
        result.measures = dict(sorted(result.measures.items(), key=lambda item: ":" in item[0]))
        if self.summary and (sentences := self.summary(result)):
            result.settings["findings"] = [sentences]
        return result.place_fields(data.sheet)

    def choose_topics(self, wanted: Collection[str] | None) -> list[str]:
        """The `wanted` topics in the battery's order, or all of them for None."""
        wanted = [wanted] if isinstance(wanted, str) else wanted
        for name in wanted or ():
            self.all_topics.require(name)
        return [name for name in self.all_topics if wanted is None or name in wanted]

    def _subject(self, data: SheetData, options: Parameters, seed: int) -> Any:
        if self.prepare:
            return self.prepare(data, options, seed)
        if not self.applies_to(data):
            raise CortexmapError(f"The {self.name} battery does not apply to {_holdings(data)}.")
        return data

    def _findings(self, name: str, subject: Any, so_far: Findings) -> Findings:
        topic = self.all_topics[name]
        if self.all_topics.package_of(name) is None:
            return topic(subject)
        try:
            findings = topic(subject)
            if taken := findings.measures.keys() & {*so_far.measures, *self.promised}:
                raise ValueError(f"the measure {min(taken)} exists already")
        except Exception as error:
            raise self.all_topics.failure(name, error) from error
        return findings


BATTERIES: Registry[Battery] = Registry(
    "cortexmap.batteries",
    "battery",
    {"v1": "cortexmap.analysis.v1:V1", "it": "cortexmap.analysis.it:IT"},
    accepts=lambda entry: isinstance(entry, Battery),
)


def analyze_as_suited(data: SheetData, *, seed: int = 0) -> list[Result]:
    """A result of every battery that applies to `data`, each with its default options."""
    results, broken = [], []
    for name in BATTERIES:
        try:
            if BATTERIES[name].applies_to(data):
                results.append(BATTERIES[name](data, seed=seed))
        except PluginError as error:
            broken.append(str(error))
        except Exception as error:
            if BATTERIES.package_of(name):
                broken.append(str(BATTERIES.failure(name, error)))
            elif isinstance(error, CortexmapError) and re.search(r"`\w+=", str(error)):
                advice = f"Run `analyze_{name}()` first, which has that option."
                raise CortexmapError(f"{error} {advice}") from error
            else:
                raise
    if not results:
        raise CortexmapError(" ".join([f"No battery applies to {_holdings(data)}.", *broken]))
    results[0].notes += broken
    return results


def varied_columns(responses: Responses) -> set[str]:
    """The columns of the stimulus table that hold two or more values, blanks aside."""
    return {
        name
        for name, column in responses.stimuli.items()
        if len(set(np.asarray(column).astype(str).tolist()) - {"", "nan"}) > 1
    }


def has_tuning(responses: Responses) -> bool:
    """Whether the stimuli vary in something that a map of preferences can show."""
    return bool(varied_columns(responses) & {"eye", *preference_names()})


def _holdings(data: SheetData) -> str:
    if isinstance(data, Responses):
        return f"responses to stimuli labeled by {', '.join(data.stimuli) or 'nothing'}"
    return f"a map of {', '.join(data.fields) or 'no field'}"
