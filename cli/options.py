"""Options that several commands share, and options derived from a parameter class."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, Union, get_args, get_origin

import typer

from .help import PLACEHOLDERS
from .wording import with_flags

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic.fields import FieldInfo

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
            annotation = _option_of(name, field, as_text)
            keyword = inspect.Parameter.KEYWORD_ONLY
            derived.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
        parameters = [*own, *derived]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {item.name: item.annotation for item in parameters}
        return command

    return decorate


def _option_of(name: str, field: "FieldInfo", as_text: bool) -> Any:
    """A field of several types is passed as text, and one that holds many can be repeated."""
    is_union = get_origin(field.annotation) in (Union, UnionType)
    kinds: Any = get_args(field.annotation) if is_union else [field.annotation]
    kind, *others = (kind for kind in kinds if kind is not NoneType)
    plain = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    # A number that arrives as text is still shown as a number.
    metavar = PLACEHOLDERS[plain.__name__] if plain in (int, float) and not others else None
    if repeated := get_origin(kind) in (list, tuple):
        kind = list[str]
    elif others or (as_text and kind is not bool):
        kind = str
    else:
        kind = plain
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    option = typer.Option(
        *[with_flags(f"`{name}=`")] * repeated,
        help=field.description,
        metavar=str(extra["metavar"]) if "metavar" in extra else metavar,
        show_default=not (
            field.is_required() or field.default in (None, ()) or field.default is False
        )
        and str(field.default),
        rich_help_panel="Parameters",
    )
    return Annotated[kind | None, option]


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The derived options that the user typed."""
    return {name: value for name, value in options.items() if value is not None}
