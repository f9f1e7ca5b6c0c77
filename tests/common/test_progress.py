import pytest

from common import progress


def test_nested_spans_map_a_fraction_to_the_outermost_range():
    reported_fractions = []
    with progress.use_listener(reported_fractions.append), progress.use_span(0.5, 1), progress.use_span(0, 0.2):
        progress.report_fraction(0.5)
    assert reported_fractions == [pytest.approx(0.55)]
