"""A report as a PDF."""

import io
from collections.abc import Mapping
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from ..plot.style import FONTS, GRAY, INK, lacking
from .canvas import WIDTH, Rendering, with_codes
from .document import Block, Bullets, Document, Paragraph, Picture, TextTable

_MARGIN = 42
_TEXT_WIDTH, _TEXT_HEIGHT = A4[0] - 2 * _MARGIN - 12, A4[1] - 2 * _MARGIN - 12
_REGULAR, _BOLD = "DejaVuSans", "DejaVuSans-Bold"


def to_pdf(document: Document, renderings: Mapping[Picture, Rendering]) -> bytes:
    # The PDF standard's own fonts lack Greek and most accents; Matplotlib ships one that has them.
    for font in (_REGULAR, _BOLD):
        pdfmetrics.registerFont(TTFont(font, str(FONTS / f"{font}.ttf")))
    story = [_text(document.title, 17, _BOLD)]
    if document.alerts:
        story.append(_text("This report is incomplete.", 11, _BOLD, textColor="#b3261e"))
        story += _flowables(Bullets(document.alerts), renderings)
    for section in document.sections:
        # A heading stays with a picture, or with the first lines of anything else.
        with_picture = isinstance(section.blocks[0], Picture)
        story.append(platypus.CondPageBreak(90))
        story.append(_text(section.title, 11.5, _BOLD, spaceBefore=14, keepWithNext=with_picture))
        for block in section.blocks:
            story += _flowables(block, renderings)
    output = io.BytesIO()
    margins = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    platypus.SimpleDocTemplate(output, pagesize=A4, title=document.title, **margins).build(story)
    return output.getvalue()


def _text(text: str, size: float = 8.5, font: str = _REGULAR, **style: Any) -> Any:
    style = {"textColor": INK, "spaceAfter": size / 2, "leading": 1.3 * size} | style
    safe = escape(with_codes(text, lacking(text)))
    return platypus.Paragraph(safe, ParagraphStyle("", fontName=font, fontSize=size, **style))


def _flowables(block: Block, renderings: Mapping[Picture, Rendering]) -> list[Any]:
    if isinstance(block, Paragraph):
        return [_text(block.text)]
    if isinstance(block, Bullets):
        return [_text(f"• {item}", leftIndent=8, firstLineIndent=-8) for item in block.items]
    caption = _text(block.caption, 7, textColor="#566070", spaceBefore=3)
    if isinstance(block, TextTable):
        return [caption, _table(block), platypus.Spacer(1, 8)]
    rendering = renderings[block]
    scale = min(_TEXT_WIDTH / WIDTH, (_TEXT_HEIGHT - 60) / rendering.height)
    image = platypus.Image(io.BytesIO(rendering.png), WIDTH * scale, rendering.height * scale)
    return [image, caption]


def _table(table: TextTable) -> Any:
    rows = [table.header, *table.rows]
    # Columns with long text get more room, though less than in proportion.
    weights = np.clip([max(map(len, column)) for column in zip(*rows, strict=True)], 6, 90) ** 0.6
    cells = [
        [_text(item, 6.5, _REGULAR if index else _BOLD, spaceAfter=0) for item in row]
        for index, row in enumerate(rows)
    ]
    style = [
        ("LINEBELOW", (0, 0), (-1, 0), 0.5, GRAY),
        ("ROWBACKGROUNDS", (0, 1), (-1, -1), ["#ffffff", "#f4f6f8"]),
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        *((f"{side}PADDING", (0, 0), (-1, -1), 2) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")),
    ]
    widths = (weights / weights.sum() * _TEXT_WIDTH).tolist()
    return platypus.Table(cells, widths, style=style, repeatRows=1, splitInRow=1)
