from types import SimpleNamespace

from common import progress
from offlang.report import terminal


def test_progress_log_excludes_startup_from_remaining_time(monkeypatch, capsys):
    timestamps = iter([0, 50, 55, 110])
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: next(timestamps)))
    with terminal.show_progress_bar("bert"):
        for fraction in (0.1, 0.11, 0.2):
            progress.report_fraction(fraction)
    assert capsys.readouterr().err == "  bert: 20%, about 8 min left\n"


def test_progress_log_resets_estimate_after_restart(monkeypatch, capsys):
    timestamps = iter([0, 1, 50, 55, 115])
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: next(timestamps)))
    with terminal.show_progress_bar("bert"):
        for fraction in (0.09, 1, 0.1, 0.2):
            progress.report_fraction(fraction)
    assert capsys.readouterr().err == "  bert: 20%, about 8 min left\n"
