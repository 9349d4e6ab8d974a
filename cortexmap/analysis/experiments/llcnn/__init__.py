"""`reproduce llcnn`: the claims and figures of Qian et al., on networks given or trained here."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import joblib
import torch

from ....core import CortexmapError, Record, Result, UsageError
from ....core.display import Summarized, listing
from ....io import PathLike, error_record
from ....networks.devices import choose_device
from ....networks.llcnn.network import STAGES
from ....networks.network import Network, first_tensor
from ....networks.sources import load_network
from ....networks.training.dataset import read_image_set, validation_folder
from ....networks.training.loop import train
from ...jobs import Failure, run_jobs
from ..claims import claims_result
from ..llcnn_plan import MAIN, TDANN, UNTRAINED, VARIANTS, Plan
from .evidence import Evidence, Examination
from .figures import llcnn_figures
from .topography import llcnn_claims, variants_table

BUNDLED = "bundled"
_NOTE = (
    "Each variant is one trained network. Intervals cover the choice of images and of places on "
    "the sheet, and not the spread between training runs."
)


@dataclass(frozen=True, repr=False)
class Reproduction(Summarized):
    """What `reproduce_llcnn` found. Iterating gives all of it, so `write_report` takes it whole."""

    claims: Result
    figures: list[Result]
    epochs: list[Record]
    errors: list[Record]
    """One for each network that could not be trained or measured."""

    def __iter__(self) -> Iterator[Record | Result]:
        return iter([*self.errors, *self.epochs, *self.figures, self.claims])

    def to_records(self) -> list[Record]:
        return [item.to_record() if isinstance(item, Result) else item for item in self]

    def _summary(self) -> dict[str, str]:
        return {
            "claims": self.claims.settings["findings"][0],
            "figures": listing(figure.sheet for figure in self.figures),
            "epochs": str(len(self.epochs)),
            "errors": listing(error["sheet"] for error in self.errors),
        }


def reproduce_llcnn(
    images: PathLike | None,
    output: PathLike,
    *,
    plan: Plan | None = None,
    networks: Mapping[str, PathLike] | None = None,
    seed: int = 0,
    device: str = "auto",
    jobs: int = 1,
    on_note: Callable[[str], None] = lambda _: None,
) -> Reproduction:
    """Test the claims of Qian et al. on networks given or trained here.

    Parameters
    ----------
    images : path or None
        Holds ``train/`` and ``val/``. With `networks`, it may be the validation folder, or None.
    output : path
        The folder that keeps weights and measurements. A second call does only what is left.
    plan : Plan, optional
        The scale of training and attack, and the further image sets.
    networks : dict, optional
        Trained networks by the names of `VARIANTS`. Then none is trained.
    seed : int
        Seeds training and every measure.
    device : str
        "auto", "cpu", "cuda", "cuda:N" or "mps".
    jobs : int
        Local processes, with -1 for one a core.
    on_note : callable
        Called with each line of news. With `jobs`, it must be picklable.

    Returns
    -------
    Reproduction
        The ``claims``, ``figures``, ``epochs`` and ``errors``. `write_report` takes it whole.
    """
    plan, given = plan or Plan(), {name: str(spec) for name, spec in (networks or {}).items()}
    _check_request(images, plan, given)
    validation = None if images is None else validation_folder(images) or Path(images)
    examination = Examination(plan, validation, seed, device)
    # What is missing should be found now, and not after hours of training.
    examination.fingerprint()
    on_cpu = choose_device(device).type == "cpu"
    names = list(given or VARIANTS)
    if plan.tdann:
        given[TDANN] = f"tdann:{plan.tdann}"
        names.append(TDANN)
    cores = joblib.cpu_count()
    at_once = min(cores if jobs == -1 else max(jobs, 1), len(names))
    workers = 0 if on_cpu else max(cores // at_once, 1)
    work = _Work(images, Path(output), given, examination, workers, on_note)
    for name in given:
        work.load(name)
    work.folder.mkdir(parents=True, exist_ok=True)

    evidence, epochs, errors = Evidence({}), [], []
    for name, outcome in zip(names, run_jobs(work, names, jobs=jobs), strict=True):
        if isinstance(outcome, Failure):
            errors.append(error_record(str(outcome.error), sheet=name))
        else:
            epochs += outcome.epochs
            for network, results in outcome.results.items():
                evidence.add(network, results)
    if MAIN not in evidence.results:
        raise CortexmapError(next(error["message"] for error in errors if error["sheet"] == MAIN))
    settings = plan.model_dump() | {"seed": seed, "networks": given}
    settings["recipes"] = {
        name: plan.recipe(name).model_dump() for name in names if name not in given
    }
    claims = claims_result("Qian et al.", llcnn_claims(evidence), settings=settings, notes=[_NOTE])
    claims.tables["networks"] = variants_table(evidence)
    return Reproduction(claims, llcnn_figures(evidence), epochs, errors)


def _check_request(images: PathLike | None, plan: Plan, given: Mapping[str, str]) -> None:
    if given and (MAIN not in given or not set(given) <= set(VARIANTS)):
        raise UsageError(
            f"`networks=` names {', '.join(given)}. Give a file for {MAIN}, and any of "
            f"{', '.join(VARIANTS)}."
        )
    if not given and (images is None or validation_folder(images) is None):
        raise UsageError(
            "Give a folder that holds train/ and val/, each with a folder for each class, or "
            f"trained `networks=`: at least a file for {MAIN}, or the word {BUNDLED}."
        )
    if (plan.tdann is None) != (plan.positions is None):
        raise UsageError("`tdann=` and `positions=` go together. Give both or neither.")
    if images is not None and find_spec("pyautoattack") is None:
        raise CortexmapError("Attacks need an extra package: pip install pyautoattack==0.2.0")
    if images is not None and not given:
        plan.recipe(MAIN)
        read_image_set(images)


@dataclass(frozen=True)
class _Outcome:
    epochs: list[Record]
    results: dict[str, dict[str, Result]]


@dataclass(frozen=True)
class _Work:
    """Trains and measures one network, in any process."""

    images: PathLike | None
    folder: Path
    given: Mapping[str, str]
    examination: Examination
    workers: int
    on_note: Callable[[str], None]

    def __call__(self, name: str) -> _Outcome:
        epochs = [] if name in self.given else self._train(name)
        networks = {name: self.load(name)}
        if name == MAIN:
            networks[UNTRAINED] = self.load(name, untrained=True)
        results = {}
        for key, network in networks.items():
            self.on_note(f"{key}: measuring")
            results[key] = self.examination.results(key, network, self.folder / f"{key}.jsonl")
        return _Outcome(epochs, results)

    def load(self, name: str, *, untrained: bool = False) -> Network:
        spec, plan = self.given.get(name, str(self._weights(name))), self.examination.plan
        options: dict[str, Any] = {"positions": plan.positions} if name == TDANN else {}
        if spec.startswith("llcnn:"):
            options = plan.recipe(name).model_dump(include={"kernel", "range"})
        options |= {"untrained": untrained, "seed": self.examination.seed}
        load = partial(load_network, None if spec == BUNDLED else spec, **options)
        network = load()
        if "stem" in network.sheets:
            # It is not learned by the paper's rule, so it is no evidence on the paper's claims.
            network = load(layers=STAGES)
        needed, found = (
            VARIANTS.get(name, {}).get("kernel"),
            network.parameters.get("kernel", "none"),
        )
        if needed not in (None, found):
            raise UsageError(
                f"The {name} variant needs the kernel {needed}, but {spec} has {found}."
            )
        with torch.no_grad():
            logits = first_tensor(
                network(torch.zeros(1, 3, network.input_size, network.input_size))
            )
        counted = {"class_count": None if logits is None else logits.shape[-1]}
        name = UNTRAINED if untrained else name
        return replace(network, name=name, parameters={**network.parameters, **counted})

    def _weights(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    def _train(self, name: str) -> list[Record]:
        assert self.images is not None  # The request was checked.
        recipe = self.examination.plan.recipe(name)

        def show(record: Record) -> None:
            accuracy = record["val_accuracy"]
            self.on_note(f"{name}: epoch {record['epoch']} of {recipe.epochs}, val {accuracy:.1%}")

        try:
            return train(
                self.images,
                self._weights(name),
                recipe=recipe,
                seed=self.examination.seed,
                device=self.examination.device,
                workers=self.workers,
                resume=True,
                on_epoch=show,
            ).epochs
        except UsageError as error:
            raise UsageError(
                f"{self.folder} holds a {name} network from other options, another seed or other "
                "images. Repeat that run, or choose another folder with `output=`."
            ) from error
