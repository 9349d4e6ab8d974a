"""The tree of commands. A command's module is imported only when it is called."""

import gc
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from cortexmap import __version__

from ..help import write_help

if TYPE_CHECKING:
    from cortexmap.core.registry import Registry

COMMANDS = {
    "extract": "Record a network's responses to gratings or images.",
    "simulate": "Grow a map with one of the classical models.",
    "import": "Convert a lab's map or responses to a cortexmap file.",
    "arrange": "Give any responses a sheet, learned from other stimuli.",
    "analyze": "Measure maps and networks.",
    "compare": "Set maps against models, animals or each other.",
    "fit": "Estimate a model's parameters from a map, and check the fit.",
    "report": "Write the figures and findings as one page.",
    "export": "Write maps and tables for MATLAB, NumPy, ImageJ or a spreadsheet.",
    "train": "Train a topographic network on an image folder.",
    "reproduce": "Test a paper's claims.",
    "info": "Show what a file or a network holds.",
    "sample": "Write a made-up imaging experiment, to try the tools on.",
}
PAPERS = {
    "erwin": "Erwin, Obermayer & Schulten's comparison of the classical models.",
    "llcnn": "Qian et al.'s laterally connected network.",
}
_EXPORTED = (".mat", ".npz", ".tif", ".tiff")
_NOT_INPUTS = ("output", "title")


def lazy_group(
    names: Iterable[str],
    summary_of: Callable[[str], str],
    load: Callable[[str], typer.Typer],
    **settings: Any,
) -> typer.Typer:
    """A group that lists placeholders, and swaps in the command that is called."""

    class LazyGroup(TyperGroup):
        def format_help(self, ctx: Any, formatter: Any) -> None:
            write_help(self, ctx, formatter)

        def __init__(self, **arguments: Any) -> None:
            super().__init__(**arguments)
            self.commands = {name: TyperCommand(name) for name in names}

        def get_command(self, ctx: Any, cmd_name: str) -> Any:
            if placeholder := super().get_command(ctx, cmd_name):
                placeholder.help = summary_of(cmd_name)
            return placeholder

        def resolve_command(self, ctx: Any, args: list[str]) -> Any:
            name, _, rest = super().resolve_command(ctx, args)
            command = typer.main.get_command(load(name)) if name else None
            if isinstance(command, TyperCommand) and command.callback:
                command.callback = _guarded(command.callback, exports=name == "export")
                command.format_help = partial(write_help, command)  # type: ignore[method-assign]
            return name, command, rest

    settings = {"add_completion": False} | settings
    group = typer.Typer(cls=LazyGroup, no_args_is_help=True, **settings)
    group.callback()(lambda: None)
    return group


def _guarded(command: Callable[..., Any], *, exports: bool) -> Callable[..., Any]:
    """`command`, but refusing an output that another argument names, or of a format it lacks."""

    def guarded(**arguments: Any) -> Any:
        if not gc.isenabled():
            # What has been imported stays, so no collection need go through it.
            gc.freeze()
            gc.enable()
        if arguments.get("output"):
            from cortexmap.io.paths import paths_in, require_other_suffix, spare_inputs

            others = {key: item for key, item in arguments.items() if key not in _NOT_INPUTS}
            spare_inputs(arguments["output"], [*paths_in(others), "/dev/stdin"])
            require_other_suffix(arguments["output"], () if exports else _EXPORTED)
        return command(**arguments)

    return guarded


def in_module(name: str) -> typer.Typer:
    """The `app` of a module in this package."""
    found: typer.Typer = import_module(f".{name}", __package__).app
    return found


def plugin_summary(registry: "Registry[Any]", name: str) -> str | None:
    """A plugin is listed without being imported, as it may be slow or broken."""
    package = registry.package_of(name)
    return package and f"From the package {package}."


def _load(name: str) -> typer.Typer:
    if name == "reproduce":
        return lazy_group(
            PAPERS,
            PAPERS.__getitem__,
            lambda paper: in_module(f"reproduce_{paper}"),
            help=COMMANDS[name],
        )
    return in_module("importing" if name == "import" else name)


app = lazy_group(
    COMMANDS,
    COMMANDS.__getitem__,
    _load,
    add_completion=True,
    context_settings={"help_option_names": ["--help", "-h"]},
)


@app.callback(invoke_without_command=True)
def _cortexmap(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Measure and compare cortical maps from networks, developmental models and animals.

    Commands join in pipes: cortexmap simulate swindale | cortexmap analyze v1 | cortexmap report
    """
    if version:
        print(f"cortexmap {__version__}")
        raise typer.Exit
