"""What a run starts with: another network's weights, and a stem that is learned without labels.

The stem learns by a form of topographic ICA: its pooled energy is made sparse, so filters that are
active together come to lie together.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core import CortexmapError, UsageError
from ...io import PathLike
from ..all_tnn import AllTNN
from ..devices import Ranks, seeded
from ..llcnn import LLCNN
from ..llcnn.stem import COMPONENTS, FILTER_SIZE, STRIDE, Stem
from ..trained import Trained, load_trained
from .batches import Batches
from .dataset import ImageSet
from .recipe import Recipe

_MUST_MATCH = ("kernel", "widths", "continuous_padding", "centered", "input_mean", "input_std")
_PATCHES = 100_000
_PATCHES_PER_IMAGE = 24
_TAPER = 3.5
"""The sigma, in pixels, of a window that makes receptive fields round."""
_THRESHOLD = 0.5
"""In standard deviations of a filter's response to the training images."""
_STEPS, _BATCH, _RATE, _MOMENTUM = 300, 1024, 0.06, 0.7
_ENERGY_FLOOR = 0.01


def load_alike(path: PathLike, network: Trained, option: str) -> Trained:
    """The network in a file, if it has the build of `network`. `option` named the file."""
    source = load_trained(path)
    if isinstance(source, AllTNN) != isinstance(network, AllTNN):
        raise UsageError(
            f"Of {path} and this run, only one is locally connected. With `{option}=`, train a "
            "network of the same build."
        )
    placed = type(source) is type(network) is not LLCNN
    for name in _MUST_MATCH + ("image_size",) * placed:
        if (old := getattr(source.config, name)) != (new := getattr(network.config, name)):
            raise UsageError(
                f"{path} has the {name} {old}, and this run has {new}. With `{option}=`, train a "
                "network of the same build."
            )
    return source


def copy_weights(source: Trained, network: Trained) -> bool:
    """Fill `network` from `source`, and say whether that gave it its first layer.

    The classifier is copied only for the same classes, and the first layer only if it is alike.
    """
    old, new = source.config, network.config
    alike = old.stem_side == new.stem_side
    left_out: tuple[str, ...] = () if alike else ("stem.", "conv1.")
    left_out += () if old.classes == new.classes else ("fc.",)
    state = {key: item for key, item in source.state_dict().items() if not key.startswith(left_out)}
    network.load_state_dict(state, strict=False)
    return alike


def sample_patches(images: ImageSet, recipe: Recipe, ranks: Ranks, seed: int) -> Tensor:
    """(patches, 3 * size * size) in [0, 1], from training images that are turned to any angle."""
    turned = recipe.model_copy(update={"rotation": 180})
    batches = Batches(images, turned, ranks, seed=seed, workers=0)
    # A turned image has gray corners, which its central square avoids.
    margin = int(0.15 * recipe.image_size)
    generator, patches = torch.Generator().manual_seed(seed), []
    for pixels, _ in batches.training(0):
        inner = pixels[:, :, margin:-margin, margin:-margin].cpu()
        found = functional.unfold(inner, FILTER_SIZE, stride=STRIDE).mT.flatten(0, 1)
        chosen = torch.randperm(len(found), generator=generator)[: _PATCHES_PER_IMAGE * len(pixels)]
        patches.append(found[chosen])
        if sum(map(len, patches)) >= _PATCHES:
            break
    return torch.cat(patches)


def learn_stem(stem: Stem, patches: Tensor, seed: int) -> None:
    """Set the stem's filters and thresholds from standardized `patches`, on the CPU."""
    mean = patches.mean(dim=0)
    whitening = _whitening(patches)
    white = (patches - mean) @ whitening.T
    with seeded(seed):
        filters = _spread(torch.randn(stem.filters.out_channels, COMPONENTS))
        batches = torch.randint(len(white), (_STEPS, _BATCH))
    velocity = torch.zeros_like(filters)
    for step, batch in enumerate(batches):
        activity = (white[batch] @ filters.requires_grad_().T - _THRESHOLD).relu()
        cost = (stem.pool(activity**2) + _ENERGY_FLOOR).sqrt().mean()
        (gradient,) = torch.autograd.grad(cost, filters)
        filters = filters.detach()
        gradient -= filters * (gradient * filters).sum(dim=1, keepdim=True)
        velocity.lerp_(gradient, 1 - _MOMENTUM)
        rate = _RATE * min(1, 2 * (1 - step / _STEPS))
        filters = _spread(filters - rate * velocity / velocity.norm(dim=1).mean())
    _fill(stem.components, whitening, -whitening @ mean)
    _fill(stem.filters, filters, torch.full((len(filters),), -_THRESHOLD))


def _fill(conv: nn.Conv2d, weight: Tensor, bias: Tensor) -> None:
    conv.load_state_dict({"weight": weight.reshape(conv.weight.shape), "bias": bias})


def _whitening(patches: Tensor) -> Tensor:
    """(components, pixels): the tapered patches' leading components, each at unit variance."""
    offsets = (torch.arange(FILTER_SIZE) - FILTER_SIZE // 2) / _TAPER
    taper = torch.exp(-(offsets[:, None] ** 2 + offsets**2) / 2).flatten().repeat(3)
    variances, directions = torch.linalg.eigh(torch.cov((patches * taper).T).double())
    variances, directions = variances[-COMPONENTS:], directions[:, -COMPONENTS:]
    if not variances[0] > 1e-6 * variances[-1]:
        raise CortexmapError(
            "The training images are too few or too plain to learn a stem from: their patches "
            f"vary in fewer than {COMPONENTS} ways. Use photographs, or leave out `stem_side=`."
        )
    whitening: Tensor = (directions / variances.sqrt()).T.float() * taper
    return whitening


def _spread(filters: Tensor) -> Tensor:
    """Unit filters that cover all components evenly. Otherwise all would become the sparsest."""
    left, _, right = torch.linalg.svd(filters, full_matrices=False)
    return functional.normalize(left @ right, dim=1)
