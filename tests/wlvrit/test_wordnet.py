import hashlib
import io
import os
import subprocess
import sys
import zipfile

import pytest

from common.cache import get_cache_directory
from tests.server import Server
from tests.support import ROOT

# NLTK loads WordNet once per process, so each case runs in a subprocess. NLTK's optional dependencies are blocked
# there, because they dominate its import time and the corpus reader uses none of them.
SCRIPT = """
import dataclasses, pathlib, sys
sys.modules.update(dict.fromkeys(["matplotlib", "scipy", "sklearn"]))
import nltk
from common.data import downloads
from wlvrit import wordnet
url, sha256, directory = sys.argv[1:]
nltk.data.path[:] = [f"{directory}/home/nltk_data"]
downloads.RETRY_DELAYS_SECONDS = (0,)
wordnet.WORDNET = dataclasses.replace(wordnet.WORDNET, url=url, sha256=sha256)
wordnet.require_wordnet(pathlib.Path(directory, "data"))
wordnet.require_wordnet()
print(*map(wordnet.lemmatize_word, ["geese", "films", "padangal"]))
"""
EXPECTED_OUTPUT = "goose film padangal\n"


def build_archive():
    """Return the smallest corpus that NLTK's reader accepts."""
    files = {"lexnames": "00 adj.all 3\n", "index.sense": ""}
    for part_of_speech in ("adj", "adv", "noun", "verb"):
        files |= dict.fromkeys([f"index.{part_of_speech}", f"data.{part_of_speech}", f"{part_of_speech}.exc"], "")
    files |= {"index.noun": "film n 1 0 1 0 00000001\ngoose n 1 0 1 0 00000002\n", "noun.exc": "geese goose\n"}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"wordnet/{name}", content)
    return buffer.getvalue()


ARCHIVE = build_archive()


@pytest.fixture(autouse=True)
def _group_writable_umask():
    previous_umask = os.umask(0o002)
    yield
    os.umask(previous_umask)


@pytest.fixture
def run_lemmatizer(server, tmp_path):
    (tmp_path / "tmp").mkdir()

    def run_script(archive=ARCHIVE, **environment_overrides):
        server.files["/wordnet.zip"] = archive
        arguments = [f"{server.url}/wordnet.zip", hashlib.sha256(archive).hexdigest(), tmp_path]
        environment = {**os.environ, "TMPDIR": str(tmp_path / "tmp"), **environment_overrides}
        command = [sys.executable, "-c", SCRIPT, *arguments]
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

    return run_script


def install_archive(parent_directory, content=ARCHIVE):
    path = parent_directory / "nltk_data" / "corpora" / "wordnet.zip"
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    return path


def test_wordnet_is_downloaded_once_and_loads_under_umask_002(run_lemmatizer, server, tmp_path):
    for _ in range(2):
        result = run_lemmatizer()
        assert (result.stdout, result.stderr) == (EXPECTED_OUTPUT, "")
    assert server.requests == ["/wordnet.zip"]
    assert not list((tmp_path / "tmp").iterdir())


def test_wordnet_is_downloaded_through_a_proxy(run_lemmatizer, server):
    proxy, url = Server(), f"{server.url}/wordnet.zip"
    proxy.files[url] = ARCHIVE
    result = run_lemmatizer(http_proxy=proxy.url, no_proxy="", NO_PROXY="")
    proxy.close()
    assert result.stdout == EXPECTED_OUTPUT
    assert (proxy.requests, server.requests) == ([url], [])


@pytest.mark.parametrize(
    ("parent", "is_unpacked"), [("home", False), ("home", True), ("data", False), ("cache", False)]
)
def test_group_writable_installation_loads_without_a_download(run_lemmatizer, server, tmp_path, parent, is_unpacked):
    path = install_archive(tmp_path / parent)
    if is_unpacked:
        zipfile.ZipFile(io.BytesIO(ARCHIVE)).extractall(path.parent)
        path.unlink()
    result = run_lemmatizer()
    assert (result.stdout, result.stderr, server.requests) == (EXPECTED_OUTPUT, "", [])
    assert path.parent.stat().st_mode & 0o777 == 0o775


def test_checksum_mismatch_caches_nothing_and_reports_the_alternatives(run_lemmatizer, server):
    server.failure = "altered"
    stderr = run_lemmatizer().stderr
    manual_directory = str(get_cache_directory() / "nltk_data" / "corpora")
    for expected in ("InputError: WordNet is missing", "wrong checksum", "--no-lemmatise", manual_directory):
        assert expected in stderr
    assert not [path for path in get_cache_directory().rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "content", [ARCHIVE[:100], ARCHIVE.replace(b"wordnet/", b"another/")], ids=["truncated", "wrong-directory"]
)
def test_corrupt_installation_is_reported_with_its_path(run_lemmatizer, content):
    path = install_archive(get_cache_directory(), content)
    assert f"InputError: WordNet cannot be read from {path}" in run_lemmatizer().stderr


@pytest.mark.slow
def test_real_corpus_is_downloaded_and_loads(run_lemmatizer, real_data):
    result = run_lemmatizer((real_data / "nltk_data" / "corpora" / "wordnet.zip").read_bytes())
    assert (result.stdout, result.stderr) == (EXPECTED_OUTPUT, "")
