"""The public API: `Model`, `load`, and one function for each `offlang` command except `methods`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from common.garbage_collection import pause_garbage_collection

if TYPE_CHECKING:
    from common.errors import InputError
    from offlang.auditing import audit
    from offlang.evaluation import evaluate
    from offlang.explanation import explain
    from offlang.exporting import export
    from offlang.model.model import Model, load
    from offlang.prediction import predict
    from offlang.server import serve
    from offlang.training import train

__version__ = "0.8.0"
__all__ = ["InputError", "Model", "audit", "evaluate", "explain", "export", "load", "predict", "serve", "train"]

# The exports are imported lazily, so that `--help` does not import scikit-learn.
_MODULES = {
    "InputError": "common.errors",
    "Model": "offlang.model.model",
    "audit": "offlang.auditing",
    "evaluate": "offlang.evaluation",
    "explain": "offlang.explanation",
    "export": "offlang.exporting",
    "load": "offlang.model.model",
    "predict": "offlang.prediction",
    "serve": "offlang.server",
    "train": "offlang.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'offlang' has no attribute {name!r}")
    with pause_garbage_collection():
        return getattr(import_module(_MODULES[name]), name)
