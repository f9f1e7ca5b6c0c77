"""`serve-xlmr`: closed-loop clients on loopback, each of which sends its next request after the previous response."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import offlang
from benchmarks.cases import CASES, MALLOC_TUNABLES, SERVING
from experiments.pipeline import provenance
from experiments.reporting.results import ResultRecord

CLIENT_COUNT = 32
ROUND_COUNT, REQUESTS_PER_ROUND = 3, 256


@dataclass
class LoadGenerator:
    """Sends requests to the server at `port`, and records latencies. A failed request has no entry in `responses`."""

    port: int
    seconds: float = 0
    latencies: list[float] = field(default_factory=list)
    responses: dict[str, Any] = field(default_factory=dict)

    def send_requests(self, texts: list[str]) -> None:
        """Send each of `texts` in its own request, from `CLIENT_COUNT` concurrent clients."""
        queue = iter(texts)

        def run_client(_: int) -> None:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
                for text in queue:
                    request_time = time.perf_counter()
                    body = json.dumps({"texts": [text]}).encode()
                    connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
                    response = connection.getresponse()
                    content = response.read()
                    self.latencies.append(time.perf_counter() - request_time)
                    if response.status == 200:
                        self.responses[text] = json.loads(content)["predictions"][0]

        start_time = time.perf_counter()
        with ThreadPoolExecutor(CLIENT_COUNT) as executor:
            list(executor.map(run_client, range(CLIENT_COUNT)))
        self.seconds += time.perf_counter() - start_time

    def get_metrics(self) -> ResultRecord:
        """Return the requests per second, the median and 99th percentile latency, and the error count."""
        median, p99 = np.percentile(self.latencies, [50, 99]) * 1000
        throughput, error_count = len(self.responses) / self.seconds, len(self.latencies) - len(self.responses)
        return {"rate": round(throughput, 2), "median_ms": round(median), "p99_ms": round(p99), "errors": error_count}


def run_serving_case() -> ResultRecord:
    """Return the result of `serve-xlmr`. Rounds are interleaved: one server is under load while the others are idle."""
    texts = np.random.default_rng(0).permutation(list(dict.fromkeys(CASES["score-xlmr"].load_examples()[0]))).tolist()
    warmup_texts, texts = texts[:CLIENT_COUNT], texts[CLIENT_COUNT:][: ROUND_COUNT * REQUESTS_PER_ROUND]
    with tempfile.TemporaryDirectory() as temporary_directory, ExitStack() as stack:
        directory, labels = Path(temporary_directory), ["NOT", "OFF"] * (CLIENT_COUNT // 2)
        models = {"ngram": offlang.Model(), "xlmr": offlang.Model("xlmr", settings={"epochs": 1})}
        for name, model in models.items():
            model.fit(warmup_texts, labels).save(directory / name)
        offlang.export(models["xlmr"], directory / "xlmr-int8", "litert")
        offlang.export(models["xlmr"], directory / "exported")
        commands = {name: ["offlang", "serve", directory / name, "--port", "0"] for name in (*models, "xlmr-int8")}
        commands["fastapi-pipeline"] = ["benchmarks.fastapi_pipeline", directory / "exported"]
        generators = {
            name: LoadGenerator(stack.enter_context(_start_server(command))) for name, command in commands.items()
        }
        for generator in generators.values():
            LoadGenerator(generator.port).send_requests(warmup_texts)
        for round_texts in np.array_split(texts, ROUND_COUNT):
            for generator in generators.values():
                generator.send_requests(round_texts.tolist())
        compared_texts = texts[:REQUESTS_PER_ROUND]
        served_probabilities = [list(generators["xlmr"].responses[text]["scores"].values()) for text in compared_texts]
        difference = np.abs(models["xlmr"].predict_proba(compared_texts) - served_probabilities).max()
    metrics = {name: generator.get_metrics() for name, generator in generators.items()}
    offlang_throughput, peer_throughput = metrics["xlmr"]["rate"], metrics["fastapi-pipeline"]["rate"]
    return {
        "case": SERVING,
        "peer": "fastapi-pipeline",
        "ours": offlang_throughput,
        "theirs": peer_throughput,
        "unit": "requests a second",
        "ratio": round(offlang_throughput / peer_throughput, 2),
        "servers": metrics,
        "largest_difference_from_predict": float(difference),
        **provenance.get_provenance(),
    }


@contextmanager
def _start_server(command: list[Any]) -> Iterator[int]:
    tuning_variables = {"GLIBC_TUNABLES": MALLOC_TUNABLES, "OMP_NUM_THREADS": str(os.cpu_count())}
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", **(tuning_variables if command[0] != "offlang" else {})}
    with subprocess.Popen(
        [sys.executable, "-m", *command], stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            lines = []
            for line in process.stderr or ():
                if line.startswith("Listening"):
                    yield int(line.rpartition(":")[2])
                    return
                lines.append(line)
            sys.exit("".join(lines))
        finally:
            process.kill()
