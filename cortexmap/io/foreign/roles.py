"""Which variable is what: as the options say, or by its name, or because it is the only one."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from ...core import UsageError
from .formats import opened
from .lengths import unit_named
from .options import ImportOptions
from .variables import Variable, find, listing

Roles = dict[str, Variable]

FEATURES = ("orientation", "ocular_dominance", "spatial_frequency", "color")
_NAMES = {
    "orientation": {"orientation", "orientations", "ori", "op", "opm", "theta", "angle", "angles"},
    "selectivity": {"selectivity", "orientationselectivity", "osi"},
    "ocular_dominance": {"oculardominance", "od", "odi"},
    "spatial_frequency": {"spatialfrequency", "sf"},
    "color": {"color", "colour"},
    "mask": {"mask", "roi"},
    "x": {"x"},
    "y": {"y"},
    "positions": {"positions", "xy", "coordinates"},
    "responses": {"responses", "response"},
    "cell": {"cell", "cellid", "unit", "unitid", "neuron", "neuronid"},
    "condition": {"condition", "stimulus", "stimulusid"},
    "phase": {"phase"},
    "eye": {"eye"},
    "category": {"category", "categories"},
}
_QUALIFIERS = {"map", "pref", "preferred", "preference", "pos", "position", "cpd", "cycles"}
_QUALIFIERS |= {"deg", "degree", "degrees", "rad", "radians"}
_TEXT_ROLES = ("cell", "condition", "eye", "category", "color")


def flag(role: str) -> str:
    return "--" + role.replace("_", "-")


def role_by_name(variable: Variable) -> str | None:
    """The role that a name such as ``pref_ori``, ``OP_MAP`` or ``x (um)`` stands for."""
    words = [word for word in variable.words if word not in _QUALIFIERS and not unit_named(word)]
    return next((role for role, names in _NAMES.items() if "".join(words) in names), None)


def assign_roles(variables: Sequence[Variable], options: ImportOptions, notes: list[str]) -> Roles:
    roles = _as_told(variables, options, notes)
    told = set(roles)
    for role in _NAMES:
        if role not in told and getattr(options, role, None) != "none":
            roles |= _by_name(role, variables, roles, told)
    if "positions" in told or {"x", "y"} <= set(roles):
        for role in ("x", "y") if "positions" in told else ("positions",):
            roles.pop(role, None)
    kind = options.kind and options.kind.replace("-", "_")
    if kind and kind not in roles and len(guessed := set(roles) & set(FEATURES) - told) == 1:
        roles[kind] = roles.pop(guessed.pop())
    if not any(role in roles for role in ([kind] if kind else [*FEATURES, "responses"])):
        roles |= _lone_array(variables, roles, kind, options)
    _choose_map_or_responses(roles, told | {kind or ""}, options)
    found = [f"{role.replace('_', ' ')} from {roles[role]}" for role in roles if role not in told]
    if found:
        notes.append(f"Read {', '.join(found)}.")
    return roles


def _as_told(variables: Sequence[Variable], options: ImportOptions, notes: list[str]) -> Roles:
    roles = {}
    for role in _NAMES:
        text = getattr(options, role, None)
        if text is None or text == "none":
            continue
        if role == "responses":
            roles[role] = _response_columns(variables, text) or find(variables, text, flag(role))
        elif role == "mask":
            roles[role] = _mask(variables, text.removeprefix("~"), notes)
        else:
            roles[role] = find(
                variables, text.split("=")[0] if role == "cell" else text, flag(role)
            )
    return roles


def _mask(variables: Sequence[Variable], text: str, notes: list[str]) -> Variable:
    if not (Path(text).suffix and Path(text).is_file()):
        return find(variables, text, "--mask")
    with opened(Path(text), notes) as others:
        arrays = [other for other in others if other.axes]
        mask = arrays[0] if len(arrays) == 1 else find(others, "mask", "--mask")
        values = mask.values[..., :3].mean(axis=-1) > 127 if mask.is_picture else mask.values
    return Variable.of(text, values)


def _by_name(role: str, variables: Sequence[Variable], roles: Roles, told: set[str]) -> Roles:
    taken = {variable.name.partition("[")[0] for variable in roles.values()}
    matches = [
        variable
        for variable in variables
        if role_by_name(variable) == role and variable.size > 1 and variable.name not in taken
    ]
    # One struct or group is one recording, whose arrays must not be mixed with another's.
    groups = {roles[name].group for name in told}
    if groups:
        near = [variable for variable in matches if variable.group in groups]
        matches = near or [variable for variable in matches if not variable.group]
    if role in ("cell", "condition", "phase", "eye", "category"):
        matches = [variable for variable in matches if len(variable.axes) == 1][:1]
    if len(matches) > 1:
        raise UsageError(
            f"The {role.replace('_', ' ')} could be {listing(matches)}. "
            f"Choose with {flag(role)} NAME, or leave it out with {flag(role)} none."
        )
    return {role: matches[0]} if matches else {}


def _lone_array(
    variables: Sequence[Variable], roles: Roles, kind: str | None, options: ImportOptions
) -> Roles:
    free = [item for item in variables if item not in roles.values() and item.size > 1]
    placed = "x" in roles or "positions" in roles
    if placed and kind in (None, "responses") and (columns := _numbered_columns(free)):
        return {"responses": _side_by_side(columns)}
    numeric = [item for item in free if item.is_numeric]
    arrays = [item for item in numeric if len(item.axes) > 1] or (numeric if placed else [])
    if not arrays:
        for item in free:
            if item.dtype.hasobject:
                item.load()  # It says why such arrays are refused.
        raise UsageError(
            f"No map was recognized among {listing(variables)}. A map needs rows and columns. For "
            "a table of cells, name its columns with --x, --y, and --orientation or --responses."
        )
    if len(arrays) > 1:
        wanted = flag(kind) if kind else "--orientation, --ocular-dominance or --responses"
        raise UsageError(f"It holds several arrays: {listing(arrays)}. Name one with {wanted}.")
    [array] = arrays
    return {kind or _kind_of(array, roles, options): array}


def _kind_of(array: Variable, roles: Roles, options: ImportOptions) -> str:
    if array.is_picture or options.key:
        from .eye_pictures import is_black_and_white

        in_two_tones = array.is_picture and not options.key and is_black_and_white(array.values)
        return "ocular_dominance" if in_two_tones else "orientation"
    if len(array.axes) == 3 and array.axes[2] in (3, 4) and not options.stimuli:
        raise UsageError(
            f"{array} may be a color picture or the responses to {array.axes[2]} stimuli. "
            "Say which with --kind orientation or --kind responses."
        )
    per_unit = len(array.axes) == 2 and any(
        len(roles[role].axes) == 1 or role == "positions"
        for role in ("x", "positions")
        if role in roles
    )
    along_axes = {"x", "y"} <= set(roles) and array.axes == (roles["y"].size, roles["x"].size)
    many = len(array.axes) > 2 or (per_unit and not along_axes)
    return "responses" if many or options.stimuli else "orientation"


def _choose_map_or_responses(roles: Roles, told: set[str], options: ImportOptions) -> None:
    """Beside responses, a feature labels the stimuli if it is a list, and is otherwise a map."""
    if "responses" not in roles:
        for role in _TEXT_ROLES + ("phase",):
            if (
                role in roles
                and role not in told
                and not (role == "color" and roles[role].is_numeric)
            ):
                del roles[role]
        return
    responses = roles["responses"]
    per_unit = roles["x"].axes if "x" in roles and len(responses.axes) > 1 else None
    maps = [
        role
        for role in (*FEATURES, "selectivity")
        if role in roles and (len(roles[role].axes) > 1 or roles[role].axes == per_unit)
    ]
    wants_responses = "responses" in told or options.stimuli is not None
    if set(maps) & set(FEATURES) and wants_responses == bool(told & set(maps)):
        raise UsageError(
            f"It holds both a map, {roles[maps[0]]}, and responses, {responses}. Choose one, with "
            f"{flag(maps[0])} {roles[maps[0]].name} or with --kind responses."
        )
    for role in ["responses"] if told & set(maps) else maps:
        del roles[role]


def _response_columns(variables: Sequence[Variable], text: str) -> Variable | None:
    """Several columns or images as one array, if `text` is a list, a range or a pattern."""
    if any(variable.name == text for variable in variables) or text.endswith("]"):
        return None
    if ".." in text:
        first, last = (
            variables.index(find(variables, end, "--responses")) for end in text.split("..", 1)
        )
        chosen = list(variables[first : last + 1])
    elif "*" in text or "?" in text:
        chosen = [variable for variable in variables if fnmatchcase(variable.name, text)]
    elif "," in text:
        chosen = [find(variables, name, "--responses") for name in text.split(",")]
    else:
        return None
    if len({variable.axes for variable in chosen}) != 1:
        raise UsageError(
            f"--responses {text} must match arrays of one shape, but it matches {listing(chosen)}. "
            f"The file holds {listing(variables)}."
        )
    return _side_by_side(chosen)


def _numbered_columns(variables: Sequence[Variable]) -> list[Variable]:
    """The columns named like ``ori_0``, ``ori_45``, ..., if there is one such family."""
    families: dict[str, list[Variable]] = {}
    for variable in variables:
        stem, count = re.subn(r"\d+(\.\d+)?", "#", variable.name)
        if count == 1 and len(variable.axes) == 1:
            families.setdefault(stem, []).append(variable)
    large = [family for family in families.values() if len(family) > 2]
    return large[0] if len(large) == 1 else []


def _side_by_side(parts: Sequence[Variable]) -> Variable:
    stack = np.stack([part.numbers() for part in parts])
    names = tuple(part.name for part in parts)
    return Variable(
        f"{names[0]}..{names[-1]}", stack.shape, stack.dtype, lambda: stack, parts=names
    )
