"""Records in, a report's files out."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core import UsageError
from ..io import Destination, PathLike, as_destination
from ..plot.style import lacking
from .canvas import Rendering, render, render_alone
from .contents import Received, Reportable
from .document import Picture
from .formats import to_csv, to_html, to_markdown
from .outline import outline
from .patch_images import Thumbnails

__all__ = ["report_format", "write_received", "write_report"]

FORMATS = (".html", ".htm", ".pdf", ".md", ".csv")


def write_report(
    records: Reportable,
    output: PathLike | Destination,
    *,
    title: str | None = None,
    figures: PathLike | None = None,
    measures: str | Sequence[str] = (),
    images: PathLike | bool = True,
    alerts: Sequence[str] = (),
    force: bool = False,
) -> Path:
    """Write results as one document.

    Parameters
    ----------
    records
        Results, records or files of saved records, alone or in lists.
    output
        A ``.html``, ``.pdf``, ``.md`` or ``.csv`` file.
    title
        The heading.
    figures
        A folder for each panel as SVG and PNG, and each whole figure as PNG. Maps have every pixel
        if their results have `features`. Markdown has a folder beside it by default.
    measures
        Names to set side by side for each condition, in one table and one figure by step.
    images
        Whether to show thumbnails of the images that each patch prefers, or their folder if they
        have moved since the responses were recorded.
    alerts
        Why the report is incomplete, besides any records of kind ``error``.
    force
        Whether to replace existing files. One that the records come from is never replaced.

    Returns
    -------
    Path
        The report.
    """
    destination = as_destination(output, force)
    report_format(destination.path)
    received = Received.sort(records)
    if isinstance(measures, str):
        measures = [name.strip() for name in measures.split(",")]
    return write_received(
        received,
        destination,
        title=title,
        figures=figures,
        measures=measures,
        images=images,
        alerts=alerts,
        force=force,
    )


def write_received(
    received: Received,
    destination: Destination,
    *,
    title: str | None,
    figures: PathLike | None,
    alerts: Sequence[str],
    force: bool,
    measures: Sequence[str] = (),
    images: PathLike | bool = True,
) -> Path:
    """`write_report`, after which `received` holds every error that the report states."""
    suffix = report_format(destination.path)
    destination.spare(received.inputs)
    by_panel = figures is not None
    if figures is None and suffix == ".md":
        figures = destination.path.with_name(f"{destination.path.stem}-figures")
    thumbnails = Thumbnails.asked_for(images)
    document = outline(
        received, thumbnails=thumbnails, title=title, alerts=alerts, measures=measures
    )
    received.inputs += thumbnails.shown
    drawn = document.pictures() if suffix != ".csv" or figures else ()
    renderings = {item: render(item.panels) for item in drawn}
    pngs = _save_figures(renderings, Path(figures), by_panel, force, received) if figures else {}
    undrawn = {char for rendering in renderings.values() for char in rendering.undrawn}
    undrawn |= lacking("".join(document.texts())) if suffix == ".pdf" else set()
    if undrawn:
        examples = ", ".join(f"{ascii(char)[1:-1]} for {char}" for char in sorted(undrawn)[:3])
        warning = (
            f"Some names have characters that cannot be drawn, and show their codes, such as "
            f"{examples}. The text of an HTML report and SVG figures have the names themselves."
        )
        warnings.warn(warning, stacklevel=3)
        document = document.with_warning(warning)

    if suffix == ".csv":
        content = to_csv(received, alerts)
    elif suffix == ".md":
        folder = destination.path.parent
        links = {item: Path(os.path.relpath(png, folder)).as_posix() for item, png in pngs.items()}
        content = to_markdown(document, links)
    elif suffix == ".pdf":
        from .as_pdf import to_pdf  # Slow to import.

        content = to_pdf(document, renderings)
    else:
        content = to_html(document, renderings)
    return _save(destination, content)


def report_format(path: Path) -> str:
    """The extension of `path`, if a report can have it."""
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"A report cannot be written as {path.name}. Use {', '.join(FORMATS)}.")
    return path.suffix.lower()


def _save_figures(
    renderings: Mapping[Picture, Rendering],
    folder: Path,
    by_panel: bool,
    force: bool,
    received: Received,
) -> dict[Picture, Path]:
    """Nothing is written unless all of it may be."""
    files, pngs = {}, {}
    for number, (picture, rendering) in enumerate(renderings.items(), start=1):
        stem = _stem(number, picture.name)
        pngs[picture] = folder / f"{stem}.png"
        files[f"{stem}.png"] = rendering.png
        for index, panel in enumerate((one for one in picture.panels if by_panel and one.name), 1):
            alone, name = render_alone(panel), f"{stem}-{_stem(index, panel.name)}"
            files |= {f"{name}.png": alone.png, f"{name}.svg": alone.svg or b""}
    destinations = [as_destination(folder / name, force, received.inputs) for name in files]
    for destination, content in zip(destinations, files.values(), strict=True):
        _save(destination, content)
    return pngs


def _stem(number: int, name: str) -> str:
    return "-".join([f"{number:02}", *re.findall(r"[a-z0-9]+", name.lower())])[:80]


def _save(destination: Destination, content: bytes) -> Path:
    return destination.write(lambda path: path.write_bytes(content))
