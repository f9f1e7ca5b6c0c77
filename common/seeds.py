"""Derivation and validation of random seeds."""

import hashlib

from common.errors import InputError

DEFAULT_SEED = 0


def derive_seed(seed: int, *purpose: str | int) -> int:
    """Return an independent 31-bit seed for `purpose`, derived from `seed`. It is the same in every process."""
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1


def require_seed(seed: int) -> None:
    """Raise `InputError` unless `seed` is in the range that NumPy and scikit-learn accept."""
    if not 0 <= seed < 2**32:
        raise InputError(f"`seed` must be an integer from 0 to {2**32 - 1}. Received: {seed}")
