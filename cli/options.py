"""Options that several commands share, and options derived from a parameter class."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from pydantic import BaseModel

Command = TypeVar("Command", bound=Callable[..., None])

Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...",
        help="Data files, folders of them, or saved records (.jsonl). Left out, stdin.",
        show_default=False,
    ),
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Where to write.", show_default="a new name")
]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines even on a terminal.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seeds every random choice.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", help="Runs at once; -1 for one a core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Sheets = Annotated[
    str | None, typer.Option(metavar="A,B", help="Only these sheets.", show_default="all")
]


def new_app() -> typer.Typer:
    """The `app` of a command's module."""
    return typer.Typer(add_completion=False)


def split_names(text: str | None) -> list[str]:
    """ "a, b" as ["a", "b"]."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def with_options_of(
    model: "type[BaseModel]", *, as_text: bool = False, skip: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command one option for each field of `model`, passed to its ``**kwargs``.

    An option that the user leaves out arrives as None: see `given`. With `as_text`, all but flags
    arrive as typed, so that the command can read lists and ranges.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command, eval_str=True)
        own = [item for item in signature.parameters.values() if item.kind != item.VAR_KEYWORD]
        derived = []
        for name, field in model.model_fields.items():
            if name in skip:
                continue
            kind: Any = str if as_text and field.annotation is not bool else field.annotation
            shown = False if field.is_required() or field.default is None else str(field.default)
            option = typer.Option(
                help=field.description, show_default=shown, rich_help_panel="Parameters"
            )
            annotation: Any = Annotated[kind | None, option]
            keyword = inspect.Parameter.KEYWORD_ONLY
            derived.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
        parameters = [*own, *derived]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {item.name: item.annotation for item in parameters}
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The derived options that the user typed."""
    return {name: value for name, value in options.items() if value is not None}
