import hashlib
import io
import logging
import zipfile

import pytest

from common.cache import get_cache_directory
from common.data.catalogue import DATASETS, DataFile, Dataset, DatasetSplit
from common.data.comments import Comments
from common.data.datasets import load_dataset
from common.data.downloads import Download
from common.data.splits import find_unseen_indices
from common.data.tables import TableFormat
from common.errors import DataUnavailableError, InputError

TABLE = b"id\ttext\tlabel\na\t nice \tNOT \nb\tclown\tHOF\n"
COMMENTS = Comments(["a", "b"], ["nice", "clown"], ["NOT", "HOF"])


def build_zip_archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


ARCHIVE = build_zip_archive({"__MACOSX/toy/._toy.tsv": b"junk", "toy/toy.tsv": TABLE})


@pytest.fixture(autouse=True)
def download(server, monkeypatch):
    monkeypatch.setattr("common.data.downloads.RETRY_DELAYS_SECONDS", (0,))
    server.files["/toy.zip"] = ARCHIVE
    download = Download(f"{server.url}/toy.zip", hashlib.sha256(ARCHIVE).hexdigest(), "toy", "Please register.")
    split = DatasetSplit((DataFile(download, TableFormat(), "toy.tsv"),), COMMENTS.compute_fingerprint())
    monkeypatch.setitem(DATASETS, "toy", Dataset(("NOT", "HOF"), "id", "text", "label", {"train": split}))
    return download


def test_load_dataset_downloads_and_logs_the_notice_once(server, caplog):
    with caplog.at_level(logging.INFO, "offlang"):
        assert load_dataset("toy") == load_dataset("toy") == {"train": COMMENTS}
    assert server.requests == ["/toy.zip"]
    assert caplog.text.count("Please register.") == 1


@pytest.mark.parametrize(
    ("failure", "expected_message"),
    [("cut", "was interrupted"), ("altered", "wrong checksum"), ("gone", "returned HTTP 404")],
)
def test_load_dataset_caches_nothing_after_a_failed_download_and_recovers(server, download, failure, expected_message):
    server.failure = failure
    with pytest.raises(DataUnavailableError, match=expected_message) as exc_info:
        load_dataset("toy")
    assert download.url in str(exc_info.value)
    assert str(download.cached_path.parent) in str(exc_info.value)
    assert not [path for path in get_cache_directory().rglob("*") if path.is_file()]
    server.failure = None
    assert load_dataset("toy") == {"train": COMMENTS}


def test_load_dataset_reports_an_unreachable_server(server):
    server.close()
    with pytest.raises(DataUnavailableError, match="cannot be reached"):
        load_dataset("toy")


def test_load_dataset_replaces_a_corrupt_cached_file(download):
    download.fetch().write_bytes(ARCHIVE[:40])
    assert load_dataset("toy") == {"train": COMMENTS}


@pytest.mark.parametrize(
    ("relative_path", "content"),
    [
        ("toy.zip", ARCHIVE),
        ("sets/toy.zip", ARCHIVE),
        ("toy.tsv", TABLE),
        ("sets/toy/toy/toy.tsv", TABLE),
        ("toy.tsv", b"\xef\xbb\xbf" + TABLE.replace(b"\n", b"\r\n")),
    ],
)
def test_load_dataset_finds_the_archive_or_its_members_in_data_dir(tmp_path, server, relative_path, content):
    (tmp_path / relative_path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / relative_path).write_bytes(content)
    assert load_dataset("toy", tmp_path) == {"train": COMMENTS}
    assert not server.requests


@pytest.mark.parametrize(
    ("relative_path", "content", "expected_message"),
    [
        ("other.tsv", TABLE, "toy.tsv is not in"),
        ("toy.tsv", TABLE.replace(b"HOF", b"NOT"), "do not match the published data"),
        ("toy.tsv", TABLE.replace(b"text", b"tweet"), "no column 'text'"),
        ("toy.zip", ARCHIVE[:-30], "cannot be read"),
        ("toy.zip", build_zip_archive({"other.tsv": TABLE}), "does not contain toy.tsv"),
    ],
)
def test_load_dataset_rejects_invalid_files_in_data_dir_without_downloading(
    tmp_path, server, relative_path, content, expected_message
):
    (tmp_path / relative_path).write_bytes(content)
    with pytest.raises(DataUnavailableError, match=expected_message):
        load_dataset("toy", tmp_path)
    assert not server.requests


def test_load_dataset_rejects_a_data_dir_that_is_a_file_or_missing(tmp_path):
    (tmp_path / "toy.zip").write_bytes(ARCHIVE)
    for name, expected_message in (("toy.zip", "pass its parent directory"), ("typo", "does not exist")):
        with pytest.raises(DataUnavailableError, match=expected_message):
            load_dataset("toy", tmp_path / name)


@pytest.mark.parametrize(
    ("name", "expected_counts"),
    [
        ("hasoc2019-en", [(5852, 2261), (1153, 288)]),
        ("hasoc2019-de", [(3819, 407), (850, 136)]),
        ("hasoc2019-hi", [(4665, 2469), (1318, 605)]),
        ("dravidian2020-ml", [(3200, 567), (400, 72)]),
        ("olid", [(13240, 4400), (860, 240)]),
        ("germeval2018", [(5009, 1688)]),
    ],
)
def test_real_datasets_have_their_published_sizes_and_checksums(real_data, tmp_path, name, expected_counts):
    dataset = DATASETS[name]
    downloads = {file.download for split in dataset.splits.values() for file in split.files}
    for download in downloads:
        content = (real_data / download.directory / download.name).read_bytes()
        assert hashlib.sha256(content).hexdigest() == download.sha256
        (tmp_path / download.name).write_bytes(content)
    splits = load_dataset(name, tmp_path).values()
    assert [(len(split), split.labels.count(dataset.labels[1])) for split in splits] == expected_counts


def test_find_unseen_indices_finds_244_malayalam_dev_comments(real_data):
    splits = load_dataset("dravidian2020-ml", real_data)
    assert len(find_unseen_indices(splits["dev"].texts, splits["train"].texts)) == 244


def test_load_dataset_returns_consistent_subtask_labels_and_rejects_modified_ones(real_data, tmp_path):
    for name, task in [("hasoc2019-en", "b"), ("hasoc2019-en", "c"), ("hasoc2019-de", "b"), ("hasoc2019-hi", "c")]:
        for split_name, split in load_dataset(name, real_data, task=task).items():
            task_a_labels = load_dataset(name, real_data)[split_name].labels
            assert [label == "NONE" for label in split.labels] == [label == "NOT" for label in task_a_labels]
    with pytest.raises(InputError, match="`task` must be one of a, b for hasoc2019-de"):
        load_dataset("hasoc2019-de", real_data, task="c")
    content = (real_data / "hasoc2019" / "german_dataset.tsv").read_bytes()
    (tmp_path / "german_dataset.tsv").write_bytes(content.replace(b"\tHATE", b"\tOFFN", 1))
    with pytest.raises(InputError, match="modified"):
        load_dataset("hasoc2019-de", tmp_path, ["train"], "b")
