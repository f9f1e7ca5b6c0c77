"""The papers' estimators by name. A factory imports its libraries only when it is called."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from brums.catalogue import NETWORKS
from common.training.backend import start_quietly
from wlvrit.settings import BASELINES

if TYPE_CHECKING:
    from common.estimators.classifier import TextClassifier


def _create_baseline(model: str, **options: Any) -> "TextClassifier":
    from wlvrit.baselines import BaselineClassifier

    return BaselineClassifier(model, **options)


def _create_network(network: str, **options: Any) -> "TextClassifier":
    start_quietly()
    from brums.classifier import NetworkClassifier

    return NetworkClassifier(network, **options)


def _create_brums_bert(**options: Any) -> "TextClassifier":
    start_quietly()
    from brums.bert import BertClassifier

    return BertClassifier(**options)


def _create_wlvrit_transformer(**options: Any) -> "TextClassifier":
    start_quietly()
    from wlvrit.transformer import WlvritClassifier

    return WlvritClassifier(**options)


PAPER_ESTIMATORS: dict[str, Callable[..., "TextClassifier"]] = {
    **{name: partial(_create_baseline, name) for name in BASELINES},
    **{name: partial(_create_network, name) for name in NETWORKS},
    "bert": _create_brums_bert,
    "mbert": _create_wlvrit_transformer,
    "xlmr": _create_wlvrit_transformer,
}
