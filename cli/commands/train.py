"""`cortexmap train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cortexmap.core import Record
from cortexmap.networks.training.recipe import Preset, Recipe

from ..console import progress_bar, show_note
from ..options import Force, Json, Output, Seed, given, new_app, with_options_of
from ..pipes import Printer

app = new_app()


@app.command("train")
@with_options_of(Recipe)
def train_command(
    folder: Annotated[
        Path, typer.Argument(help="One folder of images for each class, or train/ and val/.")
    ],
    output: Output = None,
    preset: Annotated[
        Preset, typer.Option(help="A small run, whose values are shown below, or the paper's.")
    ] = "cpu",
    validation: Annotated[
        Path | None,
        typer.Option(help="Validation images, by class.", show_default="val/, or a tenth"),
    ] = None,
    start_from: Annotated[
        Path | None,
        typer.Option(help="Weights from train to go on from.", show_default="from scratch"),
    ] = None,
    swap_by: Annotated[
        Path | None,
        typer.Option(
            help="tdann: task-only weights, whose tuning arranges the positions.",
            show_default="trained first",
        ),
    ] = None,
    keep_every: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Also write every Nth epoch's weights.")
    ] = None,
    seed: Seed = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"],
        typer.Option(help="auto is mixed precision where the hardware has bfloat16."),
    ] = "auto",
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Processes that decode images.", show_default="by device"),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Also accept a finished run, and refuse a changed one.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train a topographic network on an image folder, printing a record for each epoch.

    After an interruption, the same command continues from the last finished epoch.

    On many GPUs: torchrun --nproc-per-node gpu --no-python cortexmap train FOLDER
    """
    recipe = Recipe.of(preset, **given(options))
    from cortexmap.networks.training.loop import train

    printer = Printer(as_json)

    def show(record: Record) -> None:
        more = record["epoch"] < recipe.epochs
        if printer.as_json:
            printer.print([record], more=more)
        else:
            # The progress bar holds the last line of the same terminal, so that is erased first.
            print(f"\r\x1b[K{_line(record, recipe.epochs)}", flush=True)
        if not more:
            show_note(f"The weights are in {record['file']}.")

    with progress_bar("Training") as progress:
        train(
            folder,
            output,
            recipe=recipe,
            validation=validation,
            start_from=start_from,
            swap_by=swap_by,
            keep_every=keep_every,
            seed=seed,
            device=device,
            precision=precision,
            workers=workers,
            resume=resume,
            force=force,
            on_epoch=show,
            on_note=show_note,
            progress=progress,
        )


def _line(record: Record, epochs: int) -> str:
    parts = [f"epoch {record['epoch']:>{len(str(epochs))}}/{epochs}"]
    formats = {
        "range": "range {:.3f}",
        "train_loss": "loss {:.3f}",
        "spatial_loss": "spatial {:.3f}",
        "train_accuracy": "train {:6.1%}",
        "val_accuracy": "val {:6.1%}",
        "seconds": "{:.1f} s",
    }
    return "   ".join(
        parts + [text.format(record[key]) for key, text in formats.items() if key in record]
    )
