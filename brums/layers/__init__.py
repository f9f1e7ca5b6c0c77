"""The networks' custom Keras layers. Importing them registers them for `keras.saving.load_model`."""

import warnings

from brums.layers.attention import Attention
from brums.layers.capsule import Capsule
from brums.layers.drop_connect import DropConnect
from brums.layers.pooling import MaskedPooling
from brums.layers.recurrent import Bidirectional

__all__ = ["Attention", "Bidirectional", "Capsule", "DropConnect", "MaskedPooling"]

# Keras warns that layers after a recurrent one do not receive the mask. The builders pass it explicitly.
warnings.filterwarnings("ignore", r"Layer .* \(of type (Bidirectional|GRU|LSTM)\) was passed an input with a mask")
