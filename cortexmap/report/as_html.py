"""A report as one self-contained web page."""

import base64
from collections.abc import Mapping

import jinja2

from .canvas import Rendering
from .document import Document, Picture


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
        png_of=lambda picture: base64.b64encode(renderings[picture].png).decode(),
    )
    return page.encode(errors="replace")
