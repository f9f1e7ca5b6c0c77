import pytest

import offlang
from offlang.commands import main
from tests.support import write_csv

TEXTS = [f"{phrase} {number}" for number in range(10) for phrase in ("stupid clown", "kind \x1b[2J host")]


def test_train_command_states_assumed_polarity_and_saves_no_comment(tmp_path, capsys):
    path = write_csv(tmp_path / "comments.tsv", zip(TEXTS, [0, 1] * 10, strict=True), delimiter="\t")
    assert main(["train", str(path), "--out", str(tmp_path / "model")]) == 0
    message = " ".join(capsys.readouterr().err.split())
    assert "Assuming that the label '1' means offensive" in message
    assert r"'kind \x1b[2J host 0' and 'kind \x1b[2J host 1'" in message
    assert "--positive 0" in message
    assert not any(b"host" in path.read_bytes() for path in (tmp_path / "model").rglob("*.json"))


@pytest.mark.parametrize(
    ("labels", "positive", "expected_option"),
    [
        ([False, True], None, "--positive False"),
        (["not sure", "Yes"], [], "--positive 'not sure'"),
        ([-1, 1], None, "--positive=-1"),
        (["keep", "Remove"], None, "--positive keep"),
        (["hate", "offensive"], None, None),
        ([0, 1], 1, None),
        (["NOT", "OFF"], None, None),
    ],
)
def test_only_ambiguous_inferred_label_is_logged(labels, positive, expected_option, caplog):
    offlang.train(TEXTS, labels * 10, positive=positive)
    options = [message.rpartition("train with ")[2] for message in caplog.messages if message.startswith("Assuming")]
    assert options == ([expected_option] if expected_option else [])
    assert "\x1b" not in "".join(caplog.messages)
