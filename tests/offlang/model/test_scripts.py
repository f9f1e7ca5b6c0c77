import pytest
from fastapi.testclient import TestClient

import offlang
from offlang.model.scripts import find_scripts, has_unknown_script
from offlang.server.app import create_app
from tests.support import create_toy_task

TEXTS = ["the film", "очень хороший фильм", "很好的电影 https://example.com/a/long/path", "😀 123", ""]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scripts") / "model"
    offlang.Model(positive="rude").fit(*create_toy_task(60)).save(directory)
    return offlang.load(directory)


def test_find_scripts_ignores_handles_urls_and_rare_scripts():
    assert find_scripts(["नमस्ते @user https://example.com"] * 200 + ["привет"]) == ["Deva"]
    assert find_scripts(["これは映画"]) == ["Hani", "Hira"]


def test_obfuscated_or_partly_foreign_text_has_a_known_script():
    assert not has_unknown_script(["𝐟𝐢𝐥𝐦", "ｆｉｌｍ", "ѕоrrу реорlе", "the word да is Russian"], ["Latn"]).any()
    assert has_unknown_script(["only Latin", "@user नमस्ते"], ["Deva"]).tolist() == [True, False]


def test_every_interface_reports_unknown_scripts(model, tmp_path, caplog):
    expected = [False, True, True, False, False]
    assert model.has_unknown_script(TEXTS).tolist() == expected
    response = TestClient(create_app(model), "http://localhost").post("/predict", json={"texts": TEXTS})
    assert [prediction["unknown_script"] for prediction in response.json()["predictions"]] == expected
    assert offlang.explain(model, TEXTS[1])["unknown_script"]
    assert "script" not in caplog.text

    model.predict(TEXTS)
    (tmp_path / "comments.txt").write_text("\n".join(TEXTS[:3] * 3000), "utf-8")
    offlang.predict(model, tmp_path / "comments.txt", tmp_path / "scored.csv")
    notices = [message for message in caplog.messages if "script" in message]
    assert [notice.split(": ")[1].split(". ")[0] for notice in notices] == ["2", "6,000"]
