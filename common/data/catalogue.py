"""The public data sets: the URL, table format and fingerprint of each file."""

from dataclasses import dataclass, field

from common.data.downloads import Download
from common.data.tables import TableFormat


@dataclass(frozen=True)
class DataFile:
    """A table file: `download` itself, or the zip archive member `member` of it."""

    download: Download
    table_format: TableFormat
    member: str | None = None

    @property
    def name(self) -> str:
        return self.member or self.download.name


@dataclass(frozen=True)
class DatasetSplit:
    """One official split.

    Attributes:
        files: The tables, which are joined on the id column.
        fingerprint: The expected `Comments.compute_fingerprint` with the labels of sub-task A.
        is_labelled: If false, the labels are empty strings.
        subtasks: The expected fingerprint with the labels of each other sub-task in `SUBTASK_COLUMNS`.
    """

    files: tuple[DataFile, ...]
    fingerprint: str
    is_labelled: bool = True
    subtasks: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Dataset:
    """`labels` is (negative, positive). A file without a header and an id column gets 1-based row numbers as ids."""

    labels: tuple[str, str]
    id_column: str
    text_column: str
    label_column: str
    splits: dict[str, DatasetSplit]


SUBTASK_COLUMNS = {"b": "task_2", "c": "task_3"}

_GITHUB = "https://raw.githubusercontent.com"
_HASOC = f"{_GITHUB}/hasocfire/hasocfire.github.io/53a18c80315942e006fa75a607dee92413ff7a01/hasoc/2019/files"
_DRAVIDIAN = f"{_GITHUB}/TharinduDR/DeepOffense/838fd09a8898f053fe4e69582c39aaad85a0dfac/examples/malayalam/data"
_OLID = f"{_GITHUB}/idontflow/OLID/66fa62b22d57965986884d6b1491da2aed452f07"

_HASOC_NOTICE = (
    "The HASOC 2019 organisers ask users to register at https://hasocfire.github.io/hasoc/2019/dataset.html "
    "and to cite their overview: Modha, Mandl, Majumder and Patel, Overview of the HASOC track at FIRE 2019."
)


def _build_hasoc_dataset(
    language: str, sha256: str, test_file: str, train_fingerprints: str, test_fingerprints: str
) -> Dataset:
    """Each of `train_fingerprints` and `test_fingerprints` has one value per sub-task, separated by spaces."""
    archive = Download(f"{_HASOC}/{language}_dataset.zip", sha256, "hasoc2019", _HASOC_NOTICE)

    def build_split(member: str, fingerprints: str) -> DatasetSplit:
        fingerprint, *subtask_fingerprints = fingerprints.split()
        subtasks = dict(zip(SUBTASK_COLUMNS, subtask_fingerprints, strict=False))
        return DatasetSplit((DataFile(archive, TableFormat(), member),), fingerprint, subtasks=subtasks)

    splits = {
        "train": build_split(f"{language}_dataset.tsv", train_fingerprints),
        "test": build_split(test_file, test_fingerprints),
    }
    return Dataset(("NOT", "HOF"), "text_id", "text", "task_1", splits)


def _build_malayalam_file(
    split: str, sha256: str, table_format: TableFormat = TableFormat(columns=("label", "text"))
) -> DataFile:
    notice = "The Malayalam comments are from the organisers of HASOC-Dravidian-CodeMix, FIRE 2020: please cite them."
    download = Download(f"{_DRAVIDIAN}/ml-Hasoc-offensive-{split}.csv", sha256, "dravidian2020", notice)
    return DataFile(download, table_format)


def _build_olid_file(name: str, sha256: str, table_format: TableFormat = TableFormat()) -> DataFile:
    return DataFile(
        Download(f"{_OLID}/{name}", sha256, "olid", "OLID: please cite Zampieri et al., 2019."), table_format
    )


def _build_hatecheck_dataset(repository_path: str, sha256: str, id_column: str, year: int, fingerprint: str) -> Dataset:
    notice = f"HateCheck (CC BY 4.0): please cite Röttger et al., {year}."
    file = DataFile(Download(f"{_GITHUB}/{repository_path}", sha256, "hatecheck", notice), TableFormat(","))
    return Dataset(
        ("non-hateful", "hateful"), id_column, "test_case", "label_gold", {"test": DatasetSplit((file,), fingerprint)}
    )


_MALAYALAM_TRAIN = _build_malayalam_file("train", "f746d7460507d71a0f18eec526bfd166180d1208ced0959dedddbddeaacb8d31")
_MALAYALAM_DEV = _build_malayalam_file("dev", "d5ac76d93dde3d54a164daa1fbaada900cf2a23fc88230720cd0c442da1ac7ac")
_MALAYALAM_TEST = _build_malayalam_file(
    "test", "25758a3e2e45bc2bba71b05a36b81c39552b5e9767d60f8b9cedc92a64b7acfe", TableFormat(",", columns=("id", "text"))
)
_OLID_TRAIN = _build_olid_file(
    "olid-training-v1.0.tsv", "907e186e75876f1a77aeff72c97c988bdcd533493926567f7206da6f82f45ae9"
)
_OLID_TEST = _build_olid_file("testset-levela.tsv", "6ba3269424e3373fc8bb9fc05c884a4545c7699c8a1386bbf5b282478af238a9")
_OLID_TEST_LABELS = _build_olid_file(
    "labels-levela.csv",
    "81e61a1d5eff67b048d8ae3fd8b5a6bcc7259c7e05a2ddfd1ca62d77f3e48626",
    TableFormat(",", columns=("id", "subtask_a")),
)
_GERMEVAL = DataFile(
    Download(
        f"{_GITHUB}/uds-lsv/GermEval-2018-Data/9877472d39523effd54cd079b4c61157ed141508/germeval2018.training.txt",
        "0f88c63a344e1ab69c5407aa539d1612cd82a96b51ebd6bd613dc70ff9fef03e",
        "germeval2018",
        "The GermEval 2018 tweets (CC BY 4.0) are from that shared task's organisers: please cite them.",
    ),
    TableFormat(quoted=False, columns=("text", "label", "kind")),
)

DATASETS = {
    "hasoc2019-en": _build_hasoc_dataset(
        "english",
        "1b4bda7904193be59ed768675fc1d65f172f7bf92af3de6394e8deda8afb640e",
        "hasoc2019_en_test-2919.tsv",
        train_fingerprints="513aca65f48c1a69 c0a6b2cf6ce89dfd cb08221bb133b344",
        test_fingerprints="418a7b122f4b9550 d9e8292a342a5645 d55f17e473006e95",
    ),
    "hasoc2019-de": _build_hasoc_dataset(
        "german",
        "cba78f437b9628c216a4ae0487fbb30e15d9c4b235aa55d9a0d4742fdc8d11c5",
        "hasoc_de_test_gold.tsv",
        train_fingerprints="a9b9d651f4a43f10 7b6704a282b1e676",
        test_fingerprints="94d62514d956aad3 4d2fd62e4817ab62",
    ),
    "hasoc2019-hi": _build_hasoc_dataset(
        "hindi",
        "d419780fe825f9946e3a03da4cf3fdf41699b188932d3662ca304693829994ad",
        "hasoc2019_hi_test_gold_2919.tsv",
        train_fingerprints="df7fd47d4e36af15 a9ace75c9a00f5cc 76f2dc0da13a37c6",
        test_fingerprints="eec4361bb8b2bc6a 663247c69116dc6a dab4d4cbe927956a",
    ),
    "dravidian2020-ml": Dataset(
        labels=("Not_offensive", "Offensive"),
        id_column="id",
        text_column="text",
        label_column="label",
        splits={
            "train": DatasetSplit((_MALAYALAM_TRAIN,), "bf9110ededf4afcc"),
            "dev": DatasetSplit((_MALAYALAM_DEV,), "ee979bf0be38e291"),
            "test": DatasetSplit((_MALAYALAM_TEST,), "bcc0a46e52b0096d", is_labelled=False),
        },
    ),
    "olid": Dataset(
        labels=("NOT", "OFF"),
        id_column="id",
        text_column="tweet",
        label_column="subtask_a",
        splits={
            "train": DatasetSplit((_OLID_TRAIN,), "bfd5aa1c0de61204"),
            "test": DatasetSplit((_OLID_TEST, _OLID_TEST_LABELS), "97161920b2748f97"),
        },
    ),
    "germeval2018": Dataset(
        ("OTHER", "OFFENSE"), "id", "text", "label", {"train": DatasetSplit((_GERMEVAL,), "8011783ba20e16dd")}
    ),
    "hatecheck-en": _build_hatecheck_dataset(
        "paul-rottger/hatecheck-data/d84302298ceeb34f4b0dde2d8a1f4932c2caa612/test_suite_cases.csv",
        "ecf0dc1e93fccc90b6f880e632b19e635c0f0a68b3157915a9e20b6938f121cf",
        "case_id",
        2021,
        "f4554f2cf2b161f5",
    ),
    "hatecheck-de": _build_hatecheck_dataset(
        "rewire-online/multilingual-hatecheck/a03f2caf2023a402d85064bda243e46d280408f0/MHC%20Final%20Cases/"
        "hatecheck_cases_final_german.csv",
        "ecdef4611b877120d0a8feec9c0cd0dfc1efec7ead4bbd62eaf32f6cc80d2ee0",
        "mhc_case_id",
        2022,
        "c327a5f9fe949efc",
    ),
}
