"""`cortexmap import`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cortexmap.core import UsageError
from cortexmap.io import Destination, data_record, write
from cortexmap.io.foreign import ImportOptions, read_foreign
from cortexmap.io.hdf5 import is_ours

from ..console import show_note
from ..options import Force, Json, Output, given, new_app, with_options_of
from ..pipes import Printer

app = new_app()


@app.command("import")
@with_options_of(ImportOptions)
def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="NumPy, MATLAB, HDF5, netCDF, NWB, TIFF, torch, safetensors, GIFTI, NIfTI, "
            "MGZ, a table, a workbook or a picture.",
            show_default=False,
        ),
    ],
    output: Output = None,
    force: Force = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Convert a lab's map or responses to a cortexmap file.

    What is clear from the data is inferred and echoed. `cortexmap info FILE` lists the arrays.
    """
    if is_ours(file):
        raise UsageError(f"{file} is a cortexmap file already. Give it to `cortexmap analyze`.")
    destination = Destination.choose(output, f"{file.stem}.h5", force=force)
    contents = read_foreign(file, **given(options))
    record = data_record(write(destination, contents.sheets, contents.provenance), contents)
    printer = Printer(as_json)
    for note in record["notes"]:
        show_note(note)
    printer.print([record if printer.as_json else record | {"notes": [], "source": None}])
