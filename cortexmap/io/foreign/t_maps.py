"""Finished t maps: which arrays they are, and the fields ``t:NAME`` that they become."""

import re
from collections.abc import Sequence

import numpy as np

from ...core import Array, UsageError
from ...core.fields import T_MAP
from .masks import without_background
from .names import feature_names, find, named, role_by_name
from .options import ImportOptions
from .tables.responses import numbered_columns
from .variables import Roles, Variable, listing

_SAYS_T = re.compile(
    r"(?:^t|(?<![a-z])t(?:[-_ ]?(?:map|stat|statistic|score|val|value)s?)?|tval|tstat|spmt)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_OF_A_FILE = re.compile(r"^[lr]h\.(?:floc)?|\.[LR]$")


def says_t(variable: Variable) -> bool:
    """Such as ``t_faces``, ``tstat1`` or ``spmT_0001``, but not ``t_0`` or ``t1``: times, scans."""
    return bool(_SAYS_T.search(variable.title)) and not re.fullmatch(
        r"t[-_ ]?\d.*", variable.title, re.IGNORECASE
    )


def contrast_of(variable: Variable) -> str:
    """``faces`` for ``t_faces`` and for ``lh.flocfacestval``."""
    name = _SAYS_T.sub("", _OF_A_FILE.sub("", variable.title)).strip("-_ .:()")
    return name if re.search(r"[^\W\d_]", name) else variable.title


def told_t_maps(variables: Sequence[Variable], options: ImportOptions) -> Roles:
    """Those of `t_map=`, each given as ARRAY or NAME=ARRAY."""
    pairs = []
    for text in options.t_map or ():
        name, _, array = ("", "", text) if named(variables, text) else text.rpartition("=")
        if array != "none":
            variable = find(variables, array, "`t_map=`")
            pairs.append((name.strip() or contrast_of(variable), variable))
    return _as_roles(pairs)


def with_t_maps(roles: Roles, free: Sequence[Variable], options: ImportOptions) -> Roles:
    """`roles`, and the t maps that names show where nothing else was asked for or found."""
    if options.t_map or options.stimuli or options.kind not in (None, "t"):
        return roles
    others = {role: item for role, item in roles.items() if role != "responses"}
    numeric = [item for item in free if item.is_numeric and not role_by_name(item)]
    if given := roles.get("responses"):
        # One value for each place is no set of responses.
        is_t = options.responses and says_t(given) and _fits(given, roles) and not given.parts
        return others | _named([given]) if is_t and _one_row_each(roles) else roles
    if not options.kind and roles.keys() & set(feature_names()):
        return roles
    fitting = [item for item in numeric if _fits(item, roles)]
    found = [item for item in fitting if says_t(item)]
    if options.kind:
        if not found and len(fitting) != 1:
            raise UsageError(f"The t map could be {listing(fitting or free)}. Give `t_map=`.")
        return roles | _named(found or fitting)
    # A bare t may be an angle or a time, and a t map may only accompany an image or responses.
    found = [item for item in found if item.title.lower() != "t" or (item.numbers() < 0).any()]
    rest = [item for item in numeric if item not in found]
    if numbered_columns(rest) or any(len(item.axes) > 1 for item in rest):
        return roles
    return roles | _named(found)


def _fits(variable: Variable, roles: Roles) -> bool:
    """Whether it has one value for each unit."""
    if "positions" in roles:
        return len(variable.axes) == 1 and 2 * variable.size == roles["positions"].size
    if "x" in roles and "y" in roles:
        along_axes = roles["y"].axes + roles["x"].axes
        return variable.axes in (roles["x"].axes, along_axes)
    return len(variable.axes) == 2


def _one_row_each(roles: Roles) -> bool:
    if "x" not in roles or "y" not in roles or roles["x"].axes != roles["responses"].axes:
        return True
    places = roles["x"].numbers() + 1j * roles["y"].numbers()
    return bool(np.unique(places).size > 0.75 * places.size)


def _named(variables: Sequence[Variable]) -> Roles:
    return _as_roles([(contrast_of(variable), variable) for variable in variables])


def _as_roles(pairs: Sequence[tuple[str, Variable]]) -> Roles:
    roles = {T_MAP + name.replace("/", " "): variable for name, variable in pairs}
    if len(roles) < len(pairs):
        raise UsageError(
            f"Two of {listing(variable for _, variable in pairs)} would get one name. Name each, "
            "as in `t_map='NAME=ARRAY'`."
        )
    return roles


def read_t_map(variable: Variable, mask: Array, options: ImportOptions, notes: list[str]) -> Array:
    """NaN outside. Most fMRI packages write 0 there."""
    values = np.where(mask, variable.numbers(), np.nan)
    sign = -1 if options.negate else 1
    known = sign * values[np.isfinite(values)]
    if options.background is None and not known.any():
        notes.append(f"{variable.name} is 0 or missing throughout, and so all outside.")
        return values * np.nan
    if options.background is None and known.min() == 0:
        notes.append(
            f"{variable.name} has one sign only, so it seems to be thresholded already. Its zeros "
            "count as cortex (`background=0` masks them), and only its patches are meaningful."
        )
        return sign * values
    return sign * without_background(values, variable.name, options, notes, only_zero=True)
