"""Section 2.3.7: BERT, the model that the authors submitted."""

from brums.settings import FINE_TUNING
from common.text import remove_handles_and_links
from common.transformer.preset import PresetTransformerClassifier


class BertClassifier(PresetTransformerClassifier):
    """A transformer on cased text without handles and URLs. `PresetTransformerClassifier` has the parameters."""

    default_settings = FINE_TUNING

    def clean(self, text: str) -> str:
        return remove_handles_and_links(text)
