import io
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from rich.console import Console

from common import progress
from offlang.report import terminal


def test_concurrent_bars_share_one_display_below_printed_lines(monkeypatch):
    output_buffer = io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    for name in ("output", "messages"):
        monkeypatch.setattr(
            terminal, name, Console(file=output_buffer, force_terminal=True, color_system=None, width=80)
        )
    barrier = Barrier(3, timeout=60)

    def run_stage(name, fraction):
        with terminal.show_progress_bar(name):
            progress.report_fraction(fraction / 2)
            progress.report_fraction(fraction)
            barrier.wait()
            barrier.wait()

    with ThreadPoolExecutor(2) as executor:
        futures = [executor.submit(run_stage, *arguments) for arguments in [("fold [1]", 0.25), ("bert", 0.5)]]
        barrier.wait()
        terminal._display._bars.refresh()
        terminal.output.print("macro F1 0.5")
        frame = output_buffer.getvalue()
        barrier.wait()
    assert [future.exception() for future in futures] == [None, None]
    before, after = frame.split("macro F1 0.5\n")
    assert before.endswith("\r\x1b[2K\x1b[1A\x1b[2K")  # erases both bars
    assert re.search(r"fold \[1\] .* 25% \d+ s left", after)
    assert re.search(r"bert .* 50% \d+ s left", after)

    output_buffer.seek(0)
    output_buffer.truncate()
    terminal.output.print("done")
    assert output_buffer.getvalue() == "done\n"
