"""Small synthetic inputs for the tests."""

import csv
import os
import re
import string
from pathlib import Path

import numpy as np

from brums.catalogue import NETWORKS
from common.transformer.packing import EMPTY
from experiments.pipeline.cache import StageCache
from experiments.pipeline.runner import Runner
from offlang.methods.registry import get_method

ROOT = Path(__file__).parent.parent
SHARED_DATA = Path(os.environ.get("OFFLANG_DATA") or ROOT.parent / "shared" / "data").resolve()

FILLER = ["the", "film", "was", "very", "and", "today", "this", "song", "we", "saw"]
KEYWORDS = {"kind": ["lovely", "great"], "rude": ["idiot", "clown"], "spam": ["buy", "cheap"]}
WORDS = FILLER + [word for words in KEYWORDS.values() for word in words]


def create_toy_task(rows, seed=0, classes=("kind", "rude")):
    """Texts of filler words, each with one word that determines its class."""
    random = np.random.default_rng(seed)
    labels = [classes[row % len(classes)] for row in range(rows)]
    texts = []
    for label in labels:
        words = [*random.choice(FILLER, random.integers(1, 6)), random.choice(KEYWORDS[label])]
        texts.append(" ".join(random.permutation(words)))
    return texts, labels


def write_toy_vectors(path, words=WORDS, dimensions=12):
    vectors = np.random.default_rng(0).normal(size=(len(words), dimensions)).round(4)
    lines = [f"{word} {' '.join(map(str, vector))} \n" for word, vector in zip(words, vectors, strict=True)]
    path.write_text(f"{len(words)} {dimensions}\n" + "".join(lines), encoding="utf-8")
    return path


def write_tiny_checkpoint(directory, model_type):
    import torch
    import transformers

    if model_type == "bert":
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *string.ascii_letters, *string.punctuation]
        tokens += [f"##{letter}" for letter in string.ascii_letters]
        tokenizer = transformers.BertTokenizer({token: id_ for id_, token in enumerate(tokens)}, do_lower_case=False)
        model_class, config_values = transformers.BertForPreTraining, {"layer_norm_eps": 1e-12}
    elif model_type == "roberta":
        from tokenizers.pre_tokenizers import ByteLevel

        tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(ByteLevel.alphabet()), "Ġt", "<mask>"]
        tokenizer = transformers.RobertaTokenizer({token: id_ for id_, token in enumerate(tokens)}, [("Ġ", "t")])
        model_class, config_values = transformers.RobertaForMaskedLM, {"layer_norm_eps": 1e-5, "type_vocab_size": 1}
    else:
        tokens = ["<s>", "<pad>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in WORDS), *string.ascii_letters]
        tokenizer = transformers.XLMRobertaTokenizer([(token, -1.0) for token in [*tokens, "<mask>"]])
        model_class, config_values = transformers.XLMRobertaForMaskedLM, {"layer_norm_eps": 1e-5, "type_vocab_size": 1}
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=48,
        max_position_embeddings=66,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
        **config_values,
    )
    torch.manual_seed(0)
    model = model_class(config)
    # Fresh biases and norms are all zeros and ones, which would hide a tensor loaded into the wrong variable.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


def create_runner(directory, packages=("common", "brums", "wlvrit"), **options):
    return Runner(StageCache(directory, packages), directory, **options)


def get_fast_options(method, checkpoints, vectors):
    """Return the `offlang.Model` arguments with which `method` learns the toy task in seconds."""
    if get_method(method).is_refitted:
        return {"method": method, "settings": {"n_estimators": 20} if method == "random-forest" else {}}
    if method in NETWORKS:
        settings = {"folds": 2, "epochs": 6, "batch_size": 8, "learning_rate": 0.01}
        if method == "gru-capsule":  # Its batch norm's moving averages need some hundred steps.
            settings |= {"epochs": 20, "stop_patience": 20, "learning_rate": 0.003}
        # The toy vectors lack the words of the identity examples, which would be noise with contradictory labels.
        return {"method": method, "vectors": vectors, "settings": settings, "identity_examples": False}
    settings = {"epochs": 8, "batch_size": 8, "learning_rate": 3e-3, "max_length": 16}
    settings |= {"members": 2} if "se" in method else {}
    settings |= {"lm.epochs": 1} if "+lm" in method else {}
    return {
        "method": method,
        "checkpoint": checkpoints["xlm-roberta" if "xlmr" in method or method == "best" else "bert"],
        "settings": settings,
    }


def write_csv(path, rows, **csv_options):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **csv_options).writerows(rows)
    return path


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def get_saved_model_path(name):
    """Return the path of a released model of the toy task, for which `rude` and `spam` are offensive."""
    return ROOT / "tests" / "saved_models" / "1" / name


def read_examples(heading, page="code.md"):
    """Return the code blocks under one heading of a page of the manual."""
    section = (ROOT / "docs" / page).read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.S)


def unpack_outputs(batch, values):
    """Arrange a packed batch's (rows, slots, ...) values in the order of its texts."""
    filled = batch.text_indices != EMPTY
    return values[filled][np.argsort(batch.text_indices[filled])]


def create_varied_task(row_count, seed=0):
    """Return texts of 8 to 16 random words, and noisy labels that depend on those words, so that copies leak."""
    vocabulary_random, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    words = np.array(["".join(vocabulary_random.choice(list(string.ascii_lowercase), 5)) for _ in range(300)])
    weights = vocabulary_random.normal(size=len(words))
    rows = [random.integers(len(words), size=random.integers(8, 17)) for _ in range(row_count)]
    labels = ["OFF" if weights[row].sum() + random.normal(scale=2.5) > 1 else "NOT" for row in rows]
    return [" ".join(words[row]) for row in rows], labels


# Functions from a text and the index of a copy to that copy.
COPY_FUNCTIONS = {
    "retweet": lambda text, index: f"RT @user{index}: {text}",
    "punctuation": lambda text, index: f"{text}{'!' * (1 + index % 3)} 😂",
    "truncation": lambda text, index: f"{text[: len(text) // 2 + index % 5]}…",
    "hashtag": lambda text, index: f"{text} #tag{index}",
    "word": lambda text, index: f"{text} wow{index}",
    "typo": lambda text, index: f"{text[: index % len(text)]}0{text[index % len(text) + 1 :]}",
}
