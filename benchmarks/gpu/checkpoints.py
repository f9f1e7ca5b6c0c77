"""The GPU cases' checkpoints. Weights do not affect the timing, so they are random."""

import json
import shutil
from pathlib import Path

import torch
import transformers

from benchmarks.cases import SEED
from benchmarks.gpu import pytorch
from common.transformer.checkpoint import Checkpoint


def write_checkpoints(directory: Path, source: str) -> dict[str, str]:
    """Write `default` and `no-dropout` to `directory`, with the config and tokenizer of `source`.

    Returns the GPU's name under `gpu`.
    """
    checkpoint, default_directory = Checkpoint.find(source), directory / "default"
    torch.manual_seed(SEED)
    with torch.device(pytorch.DEVICE):
        config = transformers.AutoConfig.from_pretrained(checkpoint.directory)
        transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(default_directory)
    for path in checkpoint.tokenizer_files:
        shutil.copyfile(path, default_directory / path.name)
    pytorch.write_reference_probabilities(default_directory)

    no_dropout_directory = shutil.copytree(default_directory, directory / "no-dropout", copy_function=shutil.copyfile)
    raw_config = json.loads((default_directory / "config.json").read_text(encoding="utf-8"))
    raw_config |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    (no_dropout_directory / "config.json").write_text(json.dumps(raw_config), encoding="utf-8")
    return {"gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else "none"}
