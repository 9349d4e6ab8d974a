"""The manual as a site: `make docs`."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import typer
from cortexmap.cli.commands import app
from cortexmap.cli.help import sections
from typer.core import TyperGroup

import cortexmap

project = html_title = "cortexmap"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
myst_heading_anchors = 4
smartquotes = False
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
add_module_names = False

DOCS = Path(__file__).parent
ELSEWHERE = {"CHANGELOG.md": "changelog.md", "data/llcnn-imagenette.md": "llcnn-imagenette.md"}
"""Pages that stand elsewhere in the repository."""


def setup(sphinx: Any) -> None:
    pages = {page: (DOCS.parent / source).read_text() for source, page in ELSEWHERE.items()}
    root = typer.main.get_command(app)
    pages["options.md"] = "\n".join(["# Every option\n", *_commands(root, "cortexmap", None)])
    pages["calls.rst"] = "\n\n".join(["Every call\n==========", *_calls()])
    (DOCS / "generated").mkdir(exist_ok=True)
    for page, text in pages.items():
        (DOCS / "generated" / page).write_text(text)
    sphinx.connect("source-read", _relink)


def _relink(_sphinx: Any, page: str, source: list[str]) -> None:
    """Links are written to work in the repository."""
    text = (DOCS.parent / "README.md").read_text() * (page == "index") + source[0]
    for old, new in ELSEWHERE.items():
        text = re.sub(rf"\]\((\.\./)?{re.escape(old)}", f"](/generated/{new}", text)
    source[0] = re.sub(r"\]\((\.\./)?docs/", "](/", text).replace("](LICENSE)", "](../LICENSE)")


def _commands(command: Any, name: str, parent: Any) -> Iterator[str]:
    ctx = typer.Context(command, parent=parent, info_name=name)
    if isinstance(command, TyperGroup):
        for child in command.list_commands(ctx):
            yield from _commands(command.resolve_command(ctx, [child])[1], child, ctx)
        return
    yield f"## {ctx.command_path.removeprefix('cortexmap ')}\n\n{_text(command.help)}\n"
    for title, rows in sections(command, ctx).items():
        yield f"| {title} | |\n|---|---|"
        yield from (f"| <code>{_text(typed)}</code> | {_text(does)} |" for typed, does in rows)
        yield ""
    yield f"{_text(command.epilog or '')}\n"


def _text(plain: str) -> str:
    return re.sub(r"[|*_\[]", lambda found: f"&#{ord(found[0])};", html.escape(plain, quote=False))


def _calls() -> Iterator[str]:
    for name in sorted(cortexmap.__all__, key=str.lower):
        item = getattr(cortexmap, name)
        if isinstance(item, type):
            yield f".. autoclass:: cortexmap.{name}\n   :members:"
        elif not isinstance(item, ModuleType):
            yield f".. autofunction:: cortexmap.{name}"
    yield from (f".. autofunction:: cortexmap.plot.{name}" for name in cortexmap.plot.__all__)
