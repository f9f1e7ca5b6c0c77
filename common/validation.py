"""Validation of settings and arguments."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from common.errors import InputError


class Rule(NamedTuple):
    """A constraint on a value. `description` completes the error message "`name` must be ..."."""

    description: str
    predicate: Callable[[Any], bool]


POSITIVE = Rule("a finite number above 0", lambda value: value is None or 0 < value < math.inf)
NON_NEGATIVE = Rule("a finite number, 0 or more", lambda value: 0 <= value < math.inf)
FRACTION = Rule("at least 0 and below 1", lambda value: 0 <= value < 1)
HOLDOUT_FRACTION = Rule("above 0 and at most 0.5", lambda value: 0 < value <= 0.5)


def create_minimum_rule(minimum: int) -> Rule:
    """Return the rule `value >= minimum`."""
    return Rule(f"{minimum} or more", lambda value: value >= minimum)


def require_fields(settings: Any, rule: Rule, *field_names: str) -> None:
    """Raise `InputError` if any of the `field_names` of `settings` violates `rule`."""
    for name in field_names:
        if not rule.predicate(value := getattr(settings, name)):
            raise InputError(f"`{name}` must be {rule.description}. Received: {value!r}")


def require_type(name: str, value: Any, *expected_types: type) -> None:
    """Raise `InputError` unless `value`, the argument `name`, is an instance of one of `expected_types`."""
    if not isinstance(value, expected_types):
        type_names = " or ".join(expected_type.__name__ for expected_type in expected_types)
        raise InputError(f"`{name}` must be an instance of {type_names}. Received: {value!r}")
