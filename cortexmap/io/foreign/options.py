"""What a user can say about a lab's file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ...core import FIELD_KINDS
from ...core.fields import T_MAP
from ...core.layouts import AXES_HELP, LAYOUT_HELP, Axes
from ...core.parameters import Parameters
from .names import feature_names, parse_pixel_size, parse_unit


def _option(description: str, **limits: Any) -> Any:
    return Field(default=None, description=description, **limits)


class ImportOptions(Parameters):
    """The options of ``cortexmap import`` and of `read_foreign`."""

    orientation: str | None = _option(
        "The array or column of angles, of complex q*exp(2i*theta), or a picture."
    )
    selectivity: str | None = _option("The strength of orientation tuning.")
    direction: str | None = _option("The preferred direction of motion, over the whole circle.")
    ocular_dominance: str | None = _option("The array or column of eye preference.")
    spatial_frequency: str | None = _option("Likewise, in cycles per any length.")
    color: str | None = _option("Likewise, growing with the preference for color.")
    field: list[str] | None = _option("Any other field, as in retinotopy_x=azimuth. Repeatable.")
    mask: list[str] | None = _option(
        "An array, picture, ImageJ ROI or label file, nonzero where units count. ~NAME inverts it, "
        "and NAME=3 or NAME=FFC|V8 takes labels. Repeatable: a unit must pass all."
    )
    x: str | None = _option("The units' horizontal positions.")
    y: str | None = _option("The units' vertical positions.")
    positions: str | None = _option(
        "One array of x, y pairs. For a network's activations, a file or folder as for extract."
    )
    responses: str | None = _option(
        "A stack of images, a matrix, or columns (A,B,C or FIRST..LAST or 'r_*')."
    )
    kind: str | None = _option(
        "What a lone array or picture holds: responses, t, or a field such as ocular-dominance."
    )

    t_map: list[str] | None = _option(
        "A finished t map, as ARRAY or NAME=ARRAY. For a surface or a volume, ARRAY may be a "
        "further file. Repeatable."
    )
    surface: Path | None = _option("The flat mesh on whose vertices the values lie.")
    folded: Path | None = _option("The same mesh as it lies in the head, which gives the areas.")
    slice: str | None = _option("One slice of a volume, as k=12: i, j or k, counted from 0.")

    layers: str | None = _option("A network's activations, as A,B. Each becomes a sheet.")
    layout: Literal["channels", "tiles"] | None = _option(f"For activations. {LAYOUT_HELP}")
    axes: Axes | None = _option(f"The activations' axes: {AXES_HELP}.")

    stimuli: Path | None = _option(
        "A table with a row for each stimulus, or the names of lists or a sheet in FILE."
    )
    blank: str | None = _option("The code of a blank stimulus, as in 17 or condition=17.")
    stimulus_axis: int | None = _option(
        "The axis of the responses that runs over stimuli, from 0.", ge=0, le=3
    )
    trial_axis: int | None = _option("The axis that runs over repeated trials.", ge=0, le=3)
    negate: bool | None = _option(
        "The signal falls with activity, as in intrinsic imaging. Switched off, it keeps the sign "
        "of responses that lie below the blank. It turns a t map's contrast around."
    )

    where: str | None = _option("Keep matching rows: 'layer=L2|L3, snr>2'.")
    split: str | None = _option(
        "Make a sheet for each value of these columns, as in animal,field. none pools them."
    )
    cell: str | None = _option(
        "The column that names each row's cell; HERE=THERE with a cell table."
    )
    cell_table: Path | None = _option("A second table, with a row for each cell.")
    condition: str | None = _option("The column that names each row's stimulus.")
    trial: str | None = _option("The column that numbers each row's trial. none averages them.")
    decimal: Literal["point", "comma"] | None = _option("A table's decimal mark.")

    angles: Literal["degrees", "radians", "turns"] | None = _option(
        "The unit of angles. With turns, 0 to 1 covers all orientations."
    )
    angle_step: float | None = _option(
        "The degrees in one stored unit, such as 22.5 for bin numbers.", gt=0
    )
    full_circle: Literal["directions", "doubled"] | None = _option(
        "What a map's orientations are if they span 360 degrees."
    )
    clockwise: bool = Field(default=False, description="Angles grow clockwise as drawn.")
    angle_offset: float = Field(
        default=0, description="Degrees to add, such as 90 if an orientation of 0 is vertical."
    )
    zero_direction: Literal["right", "up", "left", "down"] | None = _option(
        "The angles are directions of motion, and 0 points this way as drawn. For a column or "
        "array named direction it is right unless given."
    )
    binocular: float | None = _option("The ocular dominance of a binocular unit.")
    octaves: bool = Field(
        default=False, description="Spatial frequencies are stored as their log2."
    )
    key: str | None = _option(
        "A picture's colors from 0 to 180 degrees: a colormap's name, a list of colors, "
        "a picture of the color bar, or a table."
    )
    background: str | None = _option("The value or color that marks the outside, or none.")

    pixel_size: str | None = _option("A pixel's side, such as 12.9um, or 25x50um if it is oblong.")
    length_unit: str | None = _option("The unit of x and y: um, mm, cm, m or px.")
    periodic: bool = Field(default=False, description="Opposite edges join.")
    origin: Literal["upper", "lower"] | None = _option(
        "Where y = 0 is drawn: upper for arrays and lower for x, y unless given."
    )

    def name_of(self, role: str) -> str | None:
        """The variable that was named for `role`, or "none"."""
        fields = dict(pair.split("=", 1) for pair in self.field or ())
        return fields.get(role, getattr(self, role, None))

    @field_validator("pixel_size", "background", "blank", "key", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, int | float | Path) else value

    @field_validator("layers", mode="before")
    @classmethod
    def _joined(cls, names: object) -> object:
        return ",".join(names) if isinstance(names, list | tuple) else names

    @field_validator("mask", "field", "t_map", mode="before")
    @classmethod
    def _as_list(cls, value: object) -> object:
        if isinstance(value, Mapping):
            return [f"{name}={variable}" for name, variable in value.items()]
        items = [value] if isinstance(value, str | Path) else value
        return [str(item) for item in items] if isinstance(items, list | tuple) else value

    @field_validator("field")
    @classmethod
    def _are_fields(cls, pairs: list[str] | None) -> list[str] | None:
        if any("=" not in pair or pair.split("=")[0] not in FIELD_KINDS for pair in pairs or ()):
            raise ValueError(f"FIELD=NAME is needed, for one of {', '.join(FIELD_KINDS)}")
        return pairs

    @field_validator("kind")
    @classmethod
    def _is_a_kind(cls, text: str | None) -> str | None:
        kinds = [name.replace("_", "-") for name in (*feature_names(), "responses", "t")]
        if text is not None and text.replace("_", "-") not in kinds:
            raise ValueError(f"it must be one of {', '.join(kinds)}")
        return text

    @field_validator("pixel_size")
    @classmethod
    def _is_a_length(cls, text: str | None) -> str | None:
        if text is not None:
            parse_pixel_size(text)
        return text

    @field_validator("length_unit")
    @classmethod
    def _is_a_unit(cls, text: str | None) -> str | None:
        return None if text is None else parse_unit(text)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.angles and self.angle_step:
            raise ValueError("`angles=` and `angle_step=` both give the unit of angles. Keep one")
        if self.positions and (self.x or self.y):
            raise ValueError("Give either `positions=`, or `x=` and `y=`")
        if self.pixel_size and not (parse_pixel_size(self.pixel_size)[2] or self.length_unit):
            raise ValueError(f"`pixel_size={self.pixel_size}` needs a unit, such as um or mm")
        if self.trial_axis is not None and self.trial_axis == self.stimulus_axis:
            raise ValueError("`stimulus_axis=` and `trial_axis=` must differ")
        return self


def argument(role: str, value: str = "") -> str:
    """How a message writes the argument that names the variable for `role`."""
    role = "t_map" if role.startswith(T_MAP) else role
    if role in ImportOptions.model_fields:
        return f"`{role}={value!r}`" if value else f"`{role}=`"
    pair = f"{role}={value or 'NAME'}"
    return f"`field={pair!r}`"
