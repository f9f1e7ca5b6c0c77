import asyncio
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests
from fastapi.testclient import TestClient

import offlang
from offlang.commands import main
from offlang.server import app
from offlang.server.batcher import Batcher, OverloadedError, PayloadSize
from tests.support import ROOT, create_toy_task, get_saved_model_path, write_csv

API_KEY = "a-long-secret"
JSON_HEADERS = {"Content-Type": "application/json"}
MARKUP = "😀 <img src=x onerror=\"document.title='ran'\"> <b>idiot</b> &amp;"


@pytest.fixture(scope="module")
def model():
    return offlang.load(get_saved_model_path("ngram"))


@pytest.fixture
def client(model):
    with TestClient(app.create_app(model), "http://localhost") as client:
        yield client


@contextmanager
def start_server(*arguments):
    command = [sys.executable, "-m", "offlang", "serve", get_saved_model_path("ngram"), "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=ROOT) as process:
        try:
            yield process.stdout.readline().split()[-1], process
        finally:
            process.kill()


def test_predict_and_explain_routes_match_python_api(client, model):
    texts = ["idiot", "", "lovely 😀"]
    predictions = client.post("/predict", json={"texts": texts}).json()["predictions"]
    assert [prediction["label"] for prediction in predictions] == model.predict(texts).tolist()
    assert [list(prediction["scores"].values()) for prediction in predictions] == model.predict_proba(texts).tolist()
    assert client.post("/predict", json={"texts": []}).json() == {"predictions": []}
    assert client.post("/explain", json={"text": "you idiot"}).json() == offlang.explain(model, "you idiot")
    assert client.get("/health").json()["status"] == "ok"
    assert set(client.get("/openapi.json").json()["paths"]) == {"/predict", "/explain", "/health"}


@pytest.mark.parametrize("path", ["/predict", "/explain"])
def test_routes_accept_unpaired_surrogates(client, path):
    body = b'{"texts": ["idiot \\ud83d"], "text": "idiot\\ud83d https://a\\ud83d"}'
    assert client.post(path, content=body, headers=JSON_HEADERS).status_code == 200


@pytest.mark.parametrize(
    ("request_options", "status_code"),
    [
        ({"json": {"texts": "secret words"}}, 422),
        ({"json": {"texts": ["secret words", 1]}}, 422),
        ({"json": {"text": "secret words"}}, 422),
        ({"content": b'{"texts": ["secret words"', "headers": JSON_HEADERS}, 422),
        ({"content": b'{"texts": ["\xff"]}', "headers": JSON_HEADERS}, 400),
        ({"content": b"[" * 100_000, "headers": JSON_HEADERS}, 400),
        ({"content": b'{"texts": []}'}, 415),
        ({"json": {"texts": [""] * 1001}}, 413),
        ({"json": {"texts": ["x" * 100_001] * 2}}, 413),
        ({"content": b" " * 3_000_000, "headers": JSON_HEADERS}, 413),
        ({"content": iter([b" " * 1_000_000] * 3), "headers": JSON_HEADERS}, 413),
        ({"json": {"texts": []}, "headers": {"Host": "other.example"}}, 403),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_predict_rejects_invalid_request_without_echoing_input(client, request_options, status_code):
    response = client.post("/predict", **request_options)
    assert response.status_code == status_code
    assert isinstance(response.json()["detail"], str)
    assert "secret" not in response.text


def test_api_key_is_required_for_non_loopback_host_and_verified(model, monkeypatch):
    monkeypatch.delenv("OFFLANG_API_KEY", raising=False)
    # If the check regresses, fail instead of listening on every interface.
    monkeypatch.setattr("socket.create_server", lambda *args, **kwargs: pytest.fail("serve tried to bind a socket"))
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(offlang.InputError, match="OFFLANG_API_KEY"):
            offlang.serve(model, host)
    client = TestClient(app.create_app(model, API_KEY))
    header_sets = [
        {},
        {"X-API-Key": "wrong"},
        {"X-API-Key": "é".encode()},
        {"X-API-Key": API_KEY},
        {"Authorization": f"Bearer {API_KEY}"},
    ]
    responses = [client.post("/predict", json={"texts": []}, headers=headers) for headers in header_sets]
    assert [response.status_code for response in responses] == [401, 401, 401, 200, 200]
    assert client.post("/explain", json={"text": "a"}).status_code == 401


def test_inference_error_logs_no_text_and_server_recovers(client, model, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(model, "compute_probabilities", lambda texts: {}[texts[0]])
        assert client.post("/predict", json={"texts": ["secret words"]}).status_code == 500
    assert "KeyError" in caplog.text
    assert "secret" not in caplog.text
    assert client.post("/predict", json={"texts": ["a"]}).status_code == 200


def test_full_queue_returns_503(model, monkeypatch):
    monkeypatch.setattr(app, "MAX_QUEUE_SIZE", PayloadSize(1, 10))
    response = TestClient(app.create_app(model), "http://localhost").post("/predict", json={"texts": ["a", "b"]})
    assert (response.status_code, response.headers["Retry-After"]) == (503, "5")


def submit_jobs_while_busy(batcher, jobs, wait_count=0):
    """Submit `jobs` while a first batch is blocked, and unblock it after `wait_count` of them have finished.

    Returns:
        The result or exception type of each job, and the batches that followed the first.
    """
    batches, unblock_event = [], threading.Event()

    def process_batch(texts):
        batches.append(texts)
        unblock_event.wait()
        return [text.upper() for text in texts]

    async def submit_jobs():
        blocking_task = asyncio.create_task(batcher.submit_job(process_batch, ["busy"]))
        while not batches:
            await asyncio.sleep(0.001)
        tasks = [asyncio.create_task(batcher.submit_job(process_batch, texts)) for texts in jobs]
        await asyncio.sleep(0)
        await asyncio.gather(*tasks[:wait_count], return_exceptions=True)
        unblock_event.set()
        return (await asyncio.gather(blocking_task, *tasks, return_exceptions=True))[1:]

    results = asyncio.run(submit_jobs())
    return [type(result) if isinstance(result, Exception) else result for result in results], batches[1:]


def test_batcher_limits_batches_and_queue_by_text_and_character_count():
    jobs = [["a"], ["b", "c"], ["d"], ["eeeee"], ["f" * 20], ["g"], ["h"]]
    results, batches = submit_jobs_while_busy(Batcher(PayloadSize(3, 5), PayloadSize(6, 20), 60), jobs)
    assert results == [["A"], ["B", "C"], ["D"], ["EEEEE"], OverloadedError, ["G"], OverloadedError]
    assert batches == [["a", "b", "c"], ["d"], ["eeeee"], ["g"]]


def test_batcher_rejects_timed_out_job_without_processing_it():
    batcher = Batcher(PayloadSize(3, 5), PayloadSize(6, 20), timeout_seconds=0.05)
    assert submit_jobs_while_busy(batcher, [["a"]], wait_count=1) == ([OverloadedError], [])


@pytest.mark.slow
def test_serve_command_handles_concurrent_clients_and_logs_no_text(model):
    texts = create_toy_task(200, seed=4)[0]
    with start_server() as (base_url, process), ThreadPoolExecutor(16) as executor:

        def request_scores(text):
            response = requests.post(f"{base_url}/predict?q=secret", json={"texts": [text]})
            return response.json()["predictions"][0]["scores"]

        assert base_url.startswith("http://127.0.0.1:")
        probabilities = [list(scores.values()) for scores in executor.map(request_scores, texts)]
        assert probabilities == model.predict_proba(texts).tolist()
        process.send_signal(signal.SIGTERM)
        assert (process.stdout.read(), process.wait()) == ("", 0)


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        # Bypass the Content Security Policy, so that the tests depend on HTML escaping alone.
        yield playwright.chromium.launch(executable_path=chromium).new_page(bypass_csp=True)


@pytest.mark.slow
def test_demo_page_escapes_html_in_browser(page):
    with start_server("--api-key", API_KEY) as (base_url, _):
        page.goto(base_url)
        page.fill("#comment", "😀 <b>idiot</b> <img src=x> &amp;")
        page.click("button")
        page.wait_for_selector("#error:has-text('API key')")
        page.fill("#key", API_KEY)
        page.click("button")
        page.wait_for_selector("#result")
        assert page.inner_text("#words") == page.input_value("#comment")
        assert page.locator("#words mark").all_inner_texts() == ["😀", "idiot", "amp"]
        assert page.locator("#words :not(mark)").count() == 0
        assert page.inner_text("#label") == "rude"


@pytest.mark.slow
def test_audit_report_escapes_html_in_browser(page, tmp_path):
    source = write_csv(tmp_path / "comments.csv", [["text", "label"], [MARKUP, "kind"], ["idiot", "rude"]])
    assert main(["audit", str(get_saved_model_path("ngram")), str(source), "--out", str(tmp_path)]) == 0
    page.goto((tmp_path / "report.html").as_uri())
    assert MARKUP in page.locator("td").all_inner_texts()
    assert page.locator("img, b").count() == 0
