"""What `--help` says of a command, which is also the manual's reference of commands."""

from collections import defaultdict
from typing import Any

from typer.core import TyperArgument, TyperGroup

PLACEHOLDERS = {"int": "N", "float": "NUMBER", "str": "TEXT", "path": "PATH"}


def sections(command: Any, ctx: Any) -> dict[str, list[tuple[str, str]]]:
    """By title, each argument, option or command as it is typed, and what it does."""
    found = defaultdict(list)
    for one in command.get_params(ctx):
        if isinstance(one, TyperArgument):
            found["Arguments"].append((one.display_name_raw, _explained(one)))
        elif not one.hidden:
            found[one.rich_help_panel or "Options"].append((_typed(one, ctx), _explained(one)))
    if isinstance(command, TyperGroup):
        for name in command.list_commands(ctx):
            summary = getattr(command.get_command(ctx, name), "help", None) or ""
            found["Commands"].append((name, summary.split("\n")[0]))
    return dict(found)


def write_help(command: Any, ctx: Any, formatter: Any) -> None:
    """Plain text that wraps, so that a narrow terminal cuts nothing."""
    command.format_usage(ctx, formatter)
    command.format_help_text(ctx, formatter)
    for title, rows in sections(command, ctx).items():
        with formatter.section(title):
            formatter.write_dl(rows, col_max=24)
    command.format_epilog(ctx, formatter)
    # Typer would send UTF-8 to a terminal that asks for ASCII.
    print(formatter.getvalue(), end="")
    formatter.buffer.clear()


def _typed(option: Any, ctx: Any) -> str:
    names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    if option.is_flag:
        return names
    kind = (
        option.display_type(ctx)
        .strip("<>")
        .removesuffix(" range")
        .removeprefix("list[")
        .rstrip("]")
    )
    return f"{names} {option.metavar or PLACEHOLDERS.get(kind, kind)}"


def _explained(parameter: Any) -> str:
    default = parameter.show_default
    if default is True:
        default = None if isinstance(parameter.default, bool) else parameter.default
    ending = "" if default is None or default is False or default == "" else f"Default: {default}."
    return f"{parameter.help or ''} {ending}".strip()
