"""Running TDANN's own code, unmodified, from a clone that the user supplies."""

import argparse
import shlex
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

UNUSED = (
    "classy_vision classy_vision.dataset classy_vision.dataset.transforms "
    "classy_vision.dataset.transforms.classy_transform sklearn sklearn.cluster torchvision vissl "
    "vissl.utils vissl.utils.hydra_config spacetorch.paths spacetorch.datasets.noise "
    "spacetorch.datasets.retinal_waves spacetorch.datasets.nsd spacetorch.analyses.core "
    "spacetorch.utils.figure_utils"
)


def import_tdann(clone: str, name: str) -> ModuleType:
    """One of their modules. What the benchmarks import but never call is replaced by mocks."""
    if clone not in sys.path:
        sys.path.insert(0, clone)
        sys.modules.update({module: MagicMock() for module in UNUSED.split()})
    return import_module(f"spacetorch.{name}")


def tdann_command(script: str, clone: str, data: str) -> str:
    """The shell line that has `script` run TDANN on `data`, in a process of its own."""
    script, clone = (str(Path(path).resolve()) for path in (script, clone))
    return shlex.join([sys.executable, script, "--tdann", clone, "--run-tdann-on", data])


def parse_options(
    parser: argparse.ArgumentParser, run_tdann: Callable[[str, str], None]
) -> argparse.Namespace:
    """The options, with ``--tdann``. Under `tdann_command`, calls `run_tdann` and exits instead."""
    parser.add_argument("--tdann", help="a clone of neuroailab/TDANN")
    parser.add_argument("--run-tdann-on", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run_tdann_on:
        run_tdann(options.tdann, options.run_tdann_on)
        sys.exit()
    return options
