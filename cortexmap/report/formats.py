"""A report as a tidy table, as one self-contained web page, or as Markdown."""

import base64
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

import jinja2
from PIL import Image, ImageOps

from ..core import Record, plain
from ..core.labels import label_columns
from ..io.spreadsheets import csv_bytes
from .canvas import DPI, Rendering
from .contents import Received
from .document import FINDINGS, WARNINGS, Block, Bullets, Document, Paragraph, Picture

_FIRST = ("kind", "file", "sheet", "source", "seed", "measure", "value", "low", "high", "chance")
# Inline markup, a scheme or "www." that would become a link, and a list marker at the start.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&#~$@]|:(?=//)|(?<=www)\.|^[-+](?=[-\s])|(?<=^\d)[.)](?=\s)")


def to_csv(received: Received, alerts: Sequence[str]) -> bytes:
    """One row for each measure, and one for each row of a comparison's or a paper's tables."""
    rows = [{"kind": "error", "reason": alert} for alert in [*received.errors, *alerts]]
    rows += _rows(received)
    names = dict.fromkeys([*_FIRST, *(name for row in rows for name in row)])
    return csv_bytes([names, *([row.get(name) for name in names] for row in rows)])


def _rows(received: Received) -> Iterator[Record]:
    for result in received.results:
        place = {"kind": result.kind, "file": result.file, "sheet": result.sheet}
        seed = result.labels.get("seed", result.source.get("seed"))
        place |= {"source": result.source.get("name"), "seed": seed} | label_columns(result.source)
        parameters = {
            f"parameter_{name}": value
            for name, value in (result.source.get("parameters") or {}).items()
            if isinstance(value, int | float | str)
        }
        for name, measure in result.measures.items():
            yield place | {"measure": name} | vars(measure) | parameters
        if result.kind in ("comparison", "fit", "groups", "claims"):
            for name, table in plain(result.tables).items():
                if "|" not in name:
                    for row in zip(*table.values(), strict=True):
                        yield place | {"table": name} | _apart(dict(zip(table, row, strict=True)))
    for epoch in received.epochs:
        for name, value in epoch.items():
            if isinstance(value, float):
                place = {key: epoch.get(key) for key in ("kind", "file", "epoch")}
                place |= label_columns(epoch.get("source"))
                yield place | {"measure": name, "value": value}


def _apart(row: Record) -> Record:
    """An ensemble's range is not the value's interval, and a citation is not the map's source."""
    renamed = {"source": "reference"}
    if "mean" in row:
        renamed |= {name: f"ensemble_{name}" for name in ("mean", "low", "high")}
    return {renamed.get(name, name): value for name, value in row.items()}


def to_html(document: Document, renderings: Mapping[Picture, Rendering]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cortexmap.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        document=document,
        kind_of=lambda block: type(block).__name__,
        opening=FINDINGS,
        warnings=WARNINGS,
        image_of=lambda picture, trim: _image(renderings[picture].png, trim),
    )
    return page.encode(errors="replace")


def _image(png: bytes, trim: bool) -> tuple[str, float]:
    """As base64, with its width in inches. Trimmed, it leaves room for text beside it."""
    image: Image.Image = Image.open(io.BytesIO(png))
    if trim:
        image = image.convert("RGB")
        image, output = image.crop(ImageOps.invert(image).getbbox()), io.BytesIO()
        image.save(output, "png", compress_level=3)
        png = output.getvalue()
    return base64.b64encode(png).decode(), image.width / DPI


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
        link = quote(os.fsencode(links[block]))
        return f"![{_text(block.name)}]({link})\n\n{_text(block.caption)}".strip()
    lines = [_row(block.header), "|" + "---|" * len(block.header), *map(_row, block.rows)]
    return f"{_text(block.caption)}\n\n".lstrip() + "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"
