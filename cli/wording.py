"""The library's messages name Python's arguments and calls. A shell's user reads flags instead."""

import re
from typing import Any

_ARGUMENT = re.compile(r"`([a-z][a-z0-9_]*)=([^`]*)`")
_CALL = re.compile(r"`([a-z][a-z0-9_]*)\(\)`")
_FLAGS = {"output": "-o", "contrasts": "--contrast", "networks": "--network"}
_COMMANDS = {"read_foreign": "import", "describe_file": "info", "write_report": "report"}
_COMMANDS |= {"compare_maps": "compare A --with B"}
_MESSAGES = {"message", "notes", "reason", "findings", "needs"}


def with_flags(text: str) -> str:
    """`pixel_size=` as --pixel-size, `force=True` as --force, `analyze_it()` as its command."""
    return _CALL.sub(_command, _ARGUMENT.sub(_flag, text))


def record_with_flags(value: Any, *, is_message: bool = False) -> Any:
    """A record with its messages reworded. Names and labels, which are the user's, are not."""
    if isinstance(value, dict):
        return {
            key: item if key == "tables" else record_with_flags(item, is_message=key in _MESSAGES)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [record_with_flags(item, is_message=is_message) for item in value]
    return with_flags(value) if is_message and isinstance(value, str) else value


def _flag(match: re.Match[str]) -> str:
    name, value = match.groups()
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if value == "False":
        return flag.replace("--", "--no-")
    if quoted := re.fullmatch(r"""(['"])([\w.,:/=+-]*)\1""", value):
        value = quoted[2]
    return flag if value in ("", "True") else f"{flag} {value}"


def _command(match: re.Match[str]) -> str:
    return f"`cortexmap {_COMMANDS.get(match[1], match[1].replace('_', ' '))}`"
