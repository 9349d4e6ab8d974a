"""A report as Markdown, which links to its figures."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from .document import Block, Bullets, Document, Paragraph, Picture

# Inline markup, a scheme or "www." that would become a link, and a list marker at the start.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&#~$@]|:(?=//)|(?<=www)\.|^[-+](?=[-\s])|(?<=^\d)[.)](?=\s)")


def to_markdown(document: Document, links: Mapping[Picture, str]) -> bytes:
    parts = [f"# {_text(document.title)}"]
    if document.alerts:
        parts += ["**This report is incomplete.**", _block(Bullets(document.alerts), links)]
    for section in document.sections:
        parts += [f"## {_text(section.title)}", *(_block(item, links) for item in section.blocks)]
    return ("\n\n".join(parts) + "\n").encode(errors="replace")


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _block(block: Block, links: Mapping[Picture, str]) -> str:
    if isinstance(block, Paragraph):
        return _text(block.text)
    if isinstance(block, Bullets):
        return "\n".join(f"- {_text(item)}" for item in block.items)
    if isinstance(block, Picture):
        return f"![{_text(block.name)}]({quote(links[block])})\n\n{_text(block.caption)}".strip()
    lines = [_row(block.header), "|" + "---|" * len(block.header), *map(_row, block.rows)]
    return f"{_text(block.caption)}\n\n".lstrip() + "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"
