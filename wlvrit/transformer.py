"""The fine-tuned transformers of Tables 2 to 5. For transfer learning, load the output of `save_checkpoint`."""

from common.transformer.preset import PresetTransformerClassifier
from wlvrit.cleaning import describe_emoji
from wlvrit.settings import FINE_TUNING


class WlvritClassifier(PresetTransformerClassifier):
    """A transformer on cased text with emoji replaced by names. `PresetTransformerClassifier` has the parameters."""

    default_settings = FINE_TUNING

    def clean(self, text: str) -> str:
        return describe_emoji(text)
