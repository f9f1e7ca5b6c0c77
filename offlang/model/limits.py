"""Input size limits, which are checked before training or inference starts."""

from common.errors import InputError

MAX_COMMENT_CHARACTERS = 1_000_000
MAX_TRAINING_CHARACTERS = 100_000_000


def build_length_error(location: str, text: str) -> InputError:
    """Return the error for a `text` that exceeds `MAX_COMMENT_CHARACTERS`, prefixed with its `location`."""
    return InputError(
        f"{location}: a comment may have {MAX_COMMENT_CHARACTERS:,} characters at most. Received: {len(text):,}."
    )
