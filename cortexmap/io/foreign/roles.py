"""Which variable is what: as the options say, or by its name, or because it is the only one."""

from collections.abc import Sequence

from ...core import FIELD_KINDS, UsageError
from ...core.fields import T_MAP
from .masks import named_mask, nonzero
from .names import feature_names, find, is_preference, label_by_name, role_by_name, role_names
from .options import ImportOptions, argument
from .t_maps import told_t_maps, with_t_maps
from .tables.responses import numbered_columns, response_columns, side_by_side
from .variables import Roles, Variable, few, listing

_OF_ROWS = ("cell", "condition", "trial")
"""Columns that matter only beside responses."""


def assign_roles(variables: Sequence[Variable], options: ImportOptions, notes: list[str]) -> Roles:
    roles = _as_told(variables, options, notes)
    told = set(roles)
    by_role: dict[str | None, list[Variable]] = {}
    for variable in _free(variables, roles):
        by_role.setdefault(role_by_name(variable), []).append(variable)
    for role in role_names():
        if options.name_of(role) is None:
            roles |= _by_name(role, by_role.get(role, []), roles, told)
    if "positions" in told:
        roles = {role: variable for role, variable in roles.items() if role not in ("x", "y")}
    elif "x" in roles and "y" in roles:
        roles.pop("positions", None)
    roles = with_t_maps(roles, _free(variables, roles), options)
    if any(role.startswith(T_MAP) for role in roles):
        # Beside t maps, only the fields that were asked for are read.
        unasked = {*FIELD_KINDS, *_OF_ROWS, "responses"} - told
        roles = {role: item for role, item in roles.items() if role not in unasked}
        if "responses" in roles or options.stimuli:
            raise UsageError("A file gives either t maps or responses. Leave out one of them.")
        _report(variables, roles, told, notes)
        return roles
    kind = options.kind and options.kind.replace("-", "_")
    if kind and kind not in roles and len(guessed := set(_features(roles)) - told) == 1:
        roles[kind] = roles.pop(guessed.pop())
    if not kind and _only_labels(variables, roles, told):
        kind = "responses"
    if "responses" not in roles and kind != "responses":
        _drop_what_is_no_map(variables, roles, told)
    if not any(role in roles for role in ([kind] if kind else [*feature_names(), "responses"])):
        roles |= _lone_array(variables, roles, kind, options)
    if "responses" in roles:
        _choose_map_or_responses(roles, told | {kind or ""}, options)
    if "responses" in roles:
        _add_labels(variables, roles, told, options)
        if len(roles["responses"].axes) > 1:
            roles.pop("trial", None)
    else:
        roles = {role: item for role, item in roles.items() if role not in _OF_ROWS or role in told}
    _report(variables, roles, told, notes)
    return roles


def _features(roles: Roles) -> Roles:
    return {role: roles[role] for role in feature_names() if role in roles}


def _free(variables: Sequence[Variable], roles: Roles) -> list[Variable]:
    """The arrays and columns that have no role yet."""
    taken = {name for v in roles.values() for name in (v.name, *v.parts, *v.made_from)}
    return [item for item in variables if item.size > 1 and item.name not in taken]


def _report(variables: Sequence[Variable], roles: Roles, told: set[str], notes: list[str]) -> None:
    found = [
        f"{variable} as {role.replace('_', ' ')}" if variable.name != role else str(variable)
        for role, variable in roles.items()
        if role not in told
    ]
    if found:
        notes.append(f"Read {', '.join(found)}.")
    if unused := _free(variables, roles):
        # Many members of structs would crowd out the other names.
        grouped = len(unused) > 6
        names = [
            f"parts of {v.group.split('/')[0]}" if grouped and v.group else v.name for v in unused
        ]
        notes.append(f"Not imported: {few(list(dict.fromkeys(names)))}.")


def _as_told(variables: Sequence[Variable], options: ImportOptions, notes: list[str]) -> Roles:
    roles = named_mask(variables, options, notes) | told_t_maps(variables, options)
    for role in role_names():
        if role == "mask" or (text := options.name_of(role)) is None or text == "none":
            continue
        several = response_columns(variables, text) if role == "responses" else None
        name = text.split("=")[0] if role == "cell" else text
        roles[role] = several or find(variables, name, argument(role))
    return roles


def _by_name(role: str, matches: list[Variable], roles: Roles, told: set[str]) -> Roles:
    # One struct or group is one recording, whose arrays must not be mixed with another's.
    groups = {roles[name].group for name in told if name != "mask" or roles[name].group}
    if groups:
        near = [variable for variable in matches if variable.group in groups]
        # NWB keeps the positions of its ROIs apart from what was measured of them.
        shared = [item for item in matches if not item.group or item.unit == "px"]
        inside = [item for item in shared if item.group.rpartition("/")[0] in groups]
        matches = near or inside or shared
    if role == "mask":
        # In a table, ROI is a cell's number.
        matches = [
            item
            for item in matches
            if len(item.axes) > 1 or item.words[0] != "roi" or "mask" in item.words
        ]
    if role in _OF_ROWS:
        matches = [variable for variable in matches if len(variable.axes) == 1][:1]
    if len(matches) > 1:
        raise UsageError(
            f"The {role.replace('_', ' ')} could be {listing(matches)}. Choose with "
            f"{argument(role)}, or leave it out with {argument(role, 'none')}."
        )
    if role == "mask" and matches:
        return {role: Variable.of(matches[0].name, nonzero(matches[0]))}
    return {role: matches[0]} if matches else {}


def _only_labels(variables: Sequence[Variable], roles: Roles, told: set[str]) -> bool:
    """Whether the features that were found are short lists that may label another array's axis."""
    features = _features(roles)
    units = {length for role in ("x", "positions") if role in roles for length in roles[role].axes}
    if not features or told & set(features):
        return False
    lengths = {n for item in variables if len(item.axes) > 1 for n in item.axes}
    return all(len(item.axes) == 1 and item.size in lengths - units for item in features.values())


def _drop_what_is_no_map(variables: Sequence[Variable], roles: Roles, told: set[str]) -> None:
    """Beside a map, a list of directions is the stimuli's, and a color may be for a plot."""
    only_images = {len(item.axes) for item in variables} & {2, 3} == {2}
    beside_image = only_images and not {"x", "positions"} & set(roles)
    for role, variable in _features(roles).items():
        for_a_plot = role == "color" and len(variable.axes) > 2
        words = not variable.is_numeric and role in ("color", "direction")
        if role not in told and (
            (beside_image and len(variable.axes) == 1)
            or ((for_a_plot or words) and len(_features(roles)) > 1)
        ):
            del roles[role]


def _lone_array(
    variables: Sequence[Variable], roles: Roles, kind: str | None, options: ImportOptions
) -> Roles:
    free = _free(variables, roles)
    placed = "x" in roles or "positions" in roles
    if placed and kind in (None, "responses") and (columns := numbered_columns(free)):
        return {"responses": side_by_side(columns)}
    numeric = [item for item in free if item.is_numeric and role_by_name(item) != "mask"]
    arrays = [item for item in numeric if len(item.axes) > 1] or (numeric if placed else [])
    if not arrays:
        for item in variables:
            if item.dtype.hasobject:
                _ = item.values  # It says why such arrays are refused.
        raise UsageError(
            f"No map was recognized among {listing(variables)}. A map needs rows and columns. For "
            "a table of cells, name its columns with `x=`, `y=`, and `orientation=` or "
            "`responses=`."
        )
    if len(arrays) > 1:
        wanted = argument(kind) if kind else "`orientation=`, `ocular_dominance=` or `responses=`"
        raise UsageError(
            f"It holds several arrays: {listing(arrays)}. Name one with {wanted}, or a "
            "network's layers with `layers=`."
        )
    [array] = arrays
    return {kind or _kind_of(array, roles, options): array}


def _kind_of(array: Variable, roles: Roles, options: ImportOptions) -> str:
    if options.stimuli or options.trial_axis is not None:
        return "responses"
    if array.is_picture or options.key:
        from .pictures import is_black_and_white

        in_two_tones = array.is_picture and not options.key and is_black_and_white(array.values)
        return "ocular_dominance" if in_two_tones else "orientation"
    if len(array.axes) == 3 and array.axes[2] in (3, 4):
        raise UsageError(
            f"{array} may be a color picture or the responses to {array.axes[2]} stimuli. "
            "Say which with `kind='orientation'` or `kind='responses'`."
        )
    per_unit = len(array.axes) == 2 and any(
        len(roles[role].axes) == 1 or role == "positions"
        for role in ("x", "positions")
        if role in roles
    )
    along_axes = {"x", "y"} <= set(roles) and array.axes == (roles["y"].size, roles["x"].size)
    return "responses" if len(array.axes) > 2 or (per_unit and not along_axes) else "orientation"


def _choose_map_or_responses(roles: Roles, told: set[str], options: ImportOptions) -> None:
    """Beside responses, a feature labels the stimuli if it is a list, and is otherwise a map."""
    responses = roles["responses"]
    per_unit = roles["x"].axes if "x" in roles and len(responses.axes) > 1 else None
    maps = [
        role
        for role in FIELD_KINDS
        if role in roles and (len(roles[role].axes) > 1 or roles[role].axes == per_unit)
    ]
    wants_responses = "responses" in told or options.stimuli is not None
    if set(maps) & set(feature_names()) and wants_responses == bool(told & set(maps)):
        raise UsageError(
            f"It holds both a map, {roles[maps[0]]}, and responses, {responses}. Choose one, with "
            f"{argument(maps[0], roles[maps[0]].name)} or with `kind='responses'`."
        )
    for role in ["responses"] if told & set(maps) else maps:
        del roles[role]


def _add_labels(
    variables: Sequence[Variable], roles: Roles, told: set[str], options: ImportOptions
) -> None:
    """The lists beside the responses that describe the stimuli, and not a cell's preference."""
    lengths = set(roles["responses"].axes)
    if len(roles["responses"].axes) > 1 and "x" in roles and len(lengths) > 1:
        lengths -= {roles["x"].size}
    for role in set(FIELD_KINDS) & set(roles) - told:
        is_own = is_preference(roles[role]) or not label_by_name(roles[role])
        if is_own and len(roles["responses"].axes) == 1:
            del roles[role]
    groups = {"", *(item.group for item in roles.values())}
    for variable in _free(variables, roles):
        label = label_by_name(variable)
        fits = len(variable.axes) == 1 and variable.size in lengths and variable.group in groups
        declined = label in FIELD_KINDS and options.name_of(label) == "none"
        if label and fits and not declined and not is_preference(variable):
            roles.setdefault(label, variable)
