"""The locally-laterally connected ResNet18 of Qian et al., and its kernel pooling."""

from .config import LLCNNConfig
from .kernels import PUBLISHED_RANGES, sheet_shape
from .network import LLCNN, PooledConv, SheetStack
from .pooling import KernelPooling
from .weights import bundled_path, load_llcnn, load_published, save_llcnn

__all__ = [
    "LLCNN",
    "PUBLISHED_RANGES",
    "KernelPooling",
    "LLCNNConfig",
    "PooledConv",
    "SheetStack",
    "bundled_path",
    "load_llcnn",
    "load_published",
    "save_llcnn",
    "sheet_shape",
]
