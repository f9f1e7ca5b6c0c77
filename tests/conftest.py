import gc

import pytest

from tests.server import Server
from tests.support import SHARED_DATA, write_tiny_checkpoint, write_toy_vectors


def pytest_collection_finish():
    """Exclude the imported libraries from garbage collection: with TensorFlow loaded, each pass takes 0.5 s."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFLANG_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("OFFLANG_DATA", raising=False)


@pytest.fixture(autouse=True)
def _use_small_shards(request, monkeypatch):
    """Split the tiny embedding matrices into several shards, as the real ones are."""
    if "checkpoints" in request.fixturenames or not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("common.transformer.architecture.ROWS_PER_SHARD", 50)


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """Tiny random checkpoints by model type, saved by PyTorch `transformers`."""
    directory = tmp_path_factory.mktemp("checkpoints")
    return {name: write_tiny_checkpoint(directory / name, name) for name in ("bert", "xlm-roberta")}


@pytest.fixture(params=["bert", "xlm-roberta"])
def tiny(request, checkpoints):
    return checkpoints[request.param]


@pytest.fixture(params=["dynamic", "static"])
def each_shape_mode(request, monkeypatch):
    """TensorFlow's uncompiled path, and the XLA path that it takes on one GPU."""
    monkeypatch.setattr("common.training.devices.uses_static_shapes", lambda: request.param == "static")


@pytest.fixture(scope="session")
def real_data():
    if not (SHARED_DATA / "hasoc2019").is_dir():
        pytest.skip("the real data is missing: set OFFLANG_DATA")
    return SHARED_DATA


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture(scope="session")
def toy_vectors(tmp_path_factory):
    return str(write_toy_vectors(tmp_path_factory.mktemp("vectors") / "toy.vec"))
