"""Every model, by its name on the command line."""

from typing import Any

from ..core import UsageError
from .base import Model
from .elastic_net import ElasticNet
from .miller import Miller
from .miller_od import MillerOd
from .ring import Ring
from .rojer_schwartz import RojerSchwartz
from .som import Som
from .som_highdim import SomHighdim
from .swindale import Swindale

_REGISTERED: list[type[Model]] = [
    Som,
    SomHighdim,
    ElasticNet,
    Miller,
    MillerOd,
    RojerSchwartz,
    Ring,
    Swindale,
]
MODELS = {model.name: model for model in _REGISTERED}


def configure(model: str | Model, **parameters: Any) -> Model:
    """The named model, or a copy of the given one, with these parameters checked and set."""
    if isinstance(model, Model):
        return type(model)(**(model.model_dump() | parameters))
    if model not in MODELS:
        raise UsageError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[model](**parameters)
