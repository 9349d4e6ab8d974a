"""The base of every validated parameter class. It stands apart because pydantic is slow to load."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import UsageError


class Parameters(BaseModel):
    """Immutable options. Each field's ``description`` becomes its help on the command line."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise UsageError(" ".join(_explain(item) for item in error.errors())) from None


def _explain(problem: Any) -> str:
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not problem["loc"]:
        return f"{message}."
    option = "--" + str(problem["loc"][0]).replace("_", "-")
    if problem["type"] == "extra_forbidden":
        return f"There is no option {option}."
    if problem["type"] == "missing":
        return f"{option} is needed."
    return f"{option} is {problem['input']!r}: {message[0].lower()}{message[1:]}."
