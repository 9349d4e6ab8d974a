"""The `cortexmap` command. A subcommand's module is imported only when it is called."""

import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cortexmap import __version__

from .interrupts import stop_on_signals

COMMANDS = {
    "extract": "Record a network's responses to gratings or images.",
    "simulate": "Grow a map with one of the classical models.",
    "import": "Convert a lab's map or responses to a cortexmap file.",
    "analyze": "Measure maps and networks.",
    "compare": "Set maps against models, animals or each other.",
    "report": "Write the figures and findings as one page.",
    "train": "Train a laterally connected network on an image folder.",
    "reproduce": "Test a paper's claims.",
    "info": "Show what a file or a network holds.",
}
SUBCOMMANDS = {
    "analyze": {
        "v1": "Orientation maps: spacing, pinwheels, fractures, ocular dominance.",
        "it": "Category maps: selectivity, patches, streams.",
        "wiring": "The length of a network's connections.",
        "robustness": "A network's accuracy under adversarial attack.",
    },
    "reproduce": {
        "erwin": "Erwin, Obermayer & Schulten's comparison of the classical models.",
        "llcnn": "Qian et al.'s laterally connected network.",
    },
}


class LazyGroup(TyperGroup):
    """Lists placeholders, and swaps in ``commands/NAME.py`` or ``commands/GROUP_NAME.py``."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not isinstance(command, LazyGroup):
            module = f"{self.name}_{name}" if ctx.parent else name
            module = "importing" if module == "import" else module
            app = import_module(f".commands.{module}", __package__).app
            command = typer.main.get_command(app)
        return name, command, rest


def _group(summaries: Mapping[str, str], **settings: Any) -> typer.Typer:
    group = typer.Typer(cls=LazyGroup, no_args_is_help=True, **settings)
    for name, summary in summaries.items():
        if name in SUBCOMMANDS:
            group.add_typer(_group(SUBCOMMANDS[name]), name=name, help=summary)
        else:
            group.command(name, help=summary)(lambda: None)
    return group


app = _group(COMMANDS, context_settings={"help_option_names": ["--help", "-h"]})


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


def run() -> None:
    """The entry point. A user's mistake ends in one message, without a traceback."""
    stop_on_signals()
    try:
        typer.main.get_command(app)(prog_name="cortexmap")
    except Exception as error:
        from cortexmap.core import CortexmapError, UsageError

        from .console import show_error

        if not isinstance(error, CortexmapError | OSError | MemoryError):
            raise
        out_of_memory = isinstance(error, MemoryError)
        show_error(f"Memory ran out. {error}" if out_of_memory else str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
