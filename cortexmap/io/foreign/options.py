"""What a user can say about a lab's file."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ...core.parameters import Parameters
from .lengths import parse_length, parse_unit

Kind = Literal["orientation", "ocular-dominance", "spatial-frequency", "color", "responses"]


class ImportOptions(Parameters):
    """The options of ``cortexmap import`` and of `read_foreign`."""

    orientation: str | None = Field(
        default=None,
        description="The array or column of angles, of complex q·exp(2iθ), or a picture.",
    )
    selectivity: str | None = Field(default=None, description="The strength of orientation tuning.")
    ocular_dominance: str | None = Field(
        default=None, description="The array or column of eye preference."
    )
    spatial_frequency: str | None = Field(
        default=None, description="Likewise, in cycles per any length."
    )
    color: str | None = Field(
        default=None, description="Likewise, growing with the preference for color."
    )
    mask: str | None = Field(
        default=None, description="An array or file, nonzero where units count. ~NAME inverts it."
    )
    x: str | None = Field(default=None, description="The units' horizontal positions.")
    y: str | None = Field(default=None, description="The units' vertical positions.")
    positions: str | None = Field(default=None, description="One array of x, y pairs.")
    responses: str | None = Field(
        default=None,
        description="A stack of images, a matrix, or columns (A,B,C or FIRST..LAST or 'r_*').",
    )
    kind: Kind | None = Field(default=None, description="What a lone array or picture holds.")

    stimuli: Path | None = Field(
        default=None, description="A CSV table with a row for each stimulus."
    )
    stimulus_axis: int | None = Field(
        default=None,
        ge=0,
        le=2,
        description="The axis of the responses that runs over stimuli, from 0.",
    )
    negate: bool = Field(
        default=False, description="Responses are negative, as in intrinsic imaging."
    )

    where: str | None = Field(default=None, description="Keep matching rows: 'layer=L2|L3, snr>2'.")
    cell: str | None = Field(
        default=None,
        description="The column that names each row's cell; HERE=THERE with --cell-table.",
    )
    cell_table: Path | None = Field(
        default=None, description="A second table, with a row for each cell."
    )
    condition: str | None = Field(
        default=None, description="The column that names each row's stimulus."
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="A table's decimal mark."
    )

    angles: Literal["degrees", "radians", "turns"] | None = Field(
        default=None, description="The unit of angles. With turns, 0 to 1 covers all orientations."
    )
    angle_step: float | None = Field(
        default=None,
        gt=0,
        description="The degrees in one stored unit, such as 22.5 for bin numbers.",
    )
    full_circle: Literal["directions", "doubled"] | None = Field(
        default=None, description="What a map's angles are if they span 360°."
    )
    clockwise: bool = Field(default=False, description="Angles grow clockwise as drawn.")
    angle_offset: float = Field(
        default=0, description="Degrees to add, such as 90 if 0 is vertical."
    )
    binocular: float | None = Field(
        default=None, description="The ocular dominance of a binocular unit."
    )
    octaves: bool = Field(
        default=False, description="Spatial frequencies are stored as their log2."
    )
    key: str | None = Field(
        default=None,
        description="A picture's colors from 0° to 180°: a colormap's name, a list of colors, "
        "a picture of the color bar, or a CSV table.",
    )
    background: str | None = Field(
        default=None, description="The value or color that marks the outside, or none."
    )

    pixel_size: str | None = Field(default=None, description="A pixel's side, such as 12.9um.")
    length_unit: str | None = Field(
        default=None, description="The unit of x and y: um, mm, cm, m or px."
    )
    periodic: bool = Field(default=False, description="Opposite edges join.")
    origin: Literal["upper", "lower"] | None = Field(
        default=None,
        description="Where y = 0 is drawn: upper for arrays and lower for x, y unless given.",
    )

    @field_validator("pixel_size", "background", mode="before")
    @classmethod
    def _number_as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, int | float) else value

    @field_validator("pixel_size")
    @classmethod
    def _is_a_length(cls, text: str | None) -> str | None:
        if text is not None:
            parse_length(text)
        return text

    @field_validator("length_unit")
    @classmethod
    def _is_a_unit(cls, text: str | None) -> str | None:
        return None if text is None else parse_unit(text)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.angles and self.angle_step:
            raise ValueError("--angles and --angle-step both give the unit of angles. Keep one")
        if self.positions and (self.x or self.y):
            raise ValueError("Give either --positions, or --x and --y")
        if self.pixel_size and not (parse_length(self.pixel_size)[1] or self.length_unit):
            raise ValueError(f"--pixel-size {self.pixel_size} needs a unit, such as um or mm")
        return self
