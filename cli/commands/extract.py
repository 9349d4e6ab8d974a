"""`cortexmap extract`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from cortexmap.core import Record, UsageError
from cortexmap.networks.options import NetworkOptions

from ..console import progress_bar, show_note
from ..network_options import BatchSize, Device, Networks
from ..options import Force, Json, Output, Seed, given, new_app, with_options_of
from ..series import TakesLists, distinct_stems, file_stem, labels_for

_VARIANTS = ("unpooled", "untrained")

app = new_app()


def _of_gratings(text: str, default: str) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel="Gratings")


@app.command("extract", cls=TakesLists)
@with_options_of(NetworkOptions, skip=["weights"])
def extract_command(
    networks: Networks = None,
    stimuli: Annotated[
        list[str] | None,
        typer.Option(
            metavar="gratings|floc|FOLDER", help="Repeat it to join sets.", show_default="gratings"
        ),
    ] = None,
    weights: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE ...", help="Checkpoints of NETWORK, or files from train."),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE ...",
            help="Such as seed=1, for all checkpoints. Give a name once for each, or "
            "step=100,200, or step={number} for the last number in each file's name.",
        ),
    ] = None,
    orientations: Annotated[int | None, _of_gratings("How many orientations.", "8")] = None,
    frequencies: Annotated[int | None, _of_gratings("How many spatial frequencies.", "8")] = None,
    phases: Annotated[int | None, _of_gratings("How many phases.", "5")] = None,
    lowest_frequency: Annotated[
        float | None, _of_gratings("In cycles per image.", "a period of 64 px, or 2 cycles")
    ] = None,
    highest_frequency: Annotated[
        float | None, _of_gratings("In cycles per image.", "a period of 2.2 px")
    ] = None,
    contrast: Annotated[float | None, _of_gratings("From 0 to 1.", "1")] = None,
    color: Annotated[bool | None, _of_gratings("Show red-cyan gratings too.", "color")] = None,
    device: Device = "auto",
    batch_size: BatchSize = None,
    seed: Seed = 0,
    output: Output = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip the files under -o that are finished.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Record a network's responses to gratings or images, all layers in one pass.

    With several networks or checkpoints, -o is a folder that gets a file for each.

    Example: cortexmap extract --stimuli floc | cortexmap analyze it
    """
    from cortexmap.io import Destination, data_record, read
    from cortexmap.networks.devices import choose_device
    from cortexmap.networks.extraction import extract, output_bytes
    from cortexmap.networks.sources import load_network
    from cortexmap.stimuli.choosing import load_stimuli
    from cortexmap.stimuli.gratings import gratings

    from ..pipes import Printer, print_runs

    sets = stimuli or ["gratings"]
    design = given(
        {
            "orientations": orientations,
            "frequencies": frequencies,
            "phases": phases,
            "lowest_frequency": lowest_frequency,
            "highest_frequency": highest_frequency,
            "contrast": contrast,
            "color": color,
        }
    )
    if design and "gratings" not in sets:
        raise UsageError(f"`{next(iter(design))}=` is for gratings. Add `stimuli='gratings'`.")
    chosen_device = choose_device(device)
    if weights and len(networks or ()) > 1:
        raise UsageError(
            f"`weights=` are for one network, and there are several: {', '.join(networks or ())}. "
            "Check that each checkpoint exists."
        )
    if resume and output is None:
        raise UsageError("`resume=True` needs `output=`, to know where the finished files are.")
    files = weights or networks or [""]
    labels, stems = labels_for(files, label or ()), distinct_stems(files)
    several = len(files) > 1
    if several and output is not None and output.is_file():
        raise UsageError(f"{output} is a file, but several checkpoints need a folder as `output=`.")

    def work(index: int) -> list[Record]:
        spec = networks[0 if weights else index] if networks else None
        # A user's model may print, and stdout carries the records.
        with redirect_stdout(sys.stderr):
            checkpoint = weights[index] if weights else None
            loaded = load_network(spec, weights=checkpoint, seed=seed, **given(options))
            drawn = {"gratings": gratings(loaded.input_size, **design)} if design else {}
            shown = load_stimuli([drawn.get(name, name) for name in sets], loaded.input_size)
            variants = "".join(f" {name}" for name in _VARIANTS if options[name])
            stem = f"{stems[index]}{variants}" if several else loaded.name
            name = f"{file_stem(f'{stem} {shown.name}')}.h5"
            target: Path | Destination
            if output is None or (output.is_dir() and not (several or resume)):
                target = Destination.choose(output, name, force=force)
            else:
                target = output / name if several or output.is_dir() else output
            units = sum(sheet.size for sheet in loaded.sheets.values())
            show_note(
                f"{loaded.name} on {chosen_device}: {len(shown):,} stimuli at {shown.size} px × "
                f"{units:,} units in {', '.join(loaded.sheets)}; "
                f"{output_bytes(loaded, shown) / 1e6:,.1f} MB to write."
            )
            with progress_bar("Extracting") as progress:
                path = extract(
                    loaded,
                    shown,
                    target,
                    labels=labels[index],
                    device=device,
                    batch_size=batch_size,
                    resume=resume,
                    force=force,
                    progress=progress,
                )
        return [data_record(path, read(path))]

    printer = Printer(as_json)
    print_runs(work, range(len(files)), printer, name_of=files.__getitem__, description="Networks")
    printer.finish()
