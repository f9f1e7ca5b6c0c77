"""Measure the default model's figures in the user guide that `offlang audit` does not give, and print them as JSON."""

import ast
import json
import logging
import random
from argparse import ArgumentParser
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

import offlang
from common.cache import get_data_directory
from common.data.datasets import load_dataset

Rows = list[tuple[str, str]]


def measure_duplicates() -> dict[str, Any]:
    """Return the (held-out, test) macro F1 of two samples of OLID, by the kind of added rows."""
    test_texts, test_labels = zip(*_load_rows("olid", "test"), strict=True)
    results: dict[str, Any] = {}
    for seed in range(2):
        rows = random.Random(seed).sample(_load_rows("olid"), 1500)
        for name, added_rows in _create_added_rows(rows).items():
            model = offlang.train(*zip(*rows, *added_rows, strict=True))
            test_f1 = f1_score(test_labels, model.predict(test_texts), average="macro")
            results.setdefault(name, []).append(np.round([model.description_["held_out"]["macro_f1"], test_f1], 3))
    return {name: np.array(scores).tolist() for name, scores in results.items()}


def measure_target_precision() -> dict[str, int]:
    """Return how many runs have a qualifying threshold, and how many of those reach the target on the unused rows."""
    outcomes = []
    for name, row_count, target, seed in product(
        ("olid", "hasoc2019-hi", "dravidian2020-ml"), (300, 1000, 2000), (0.7, 0.8, 0.9), range(2)
    ):
        rows = sorted(dict(_load_rows(name)).items())
        random.Random(f"{row_count} {target} {seed}").shuffle(rows)
        model = offlang.Model(target_precision=target).fit(*zip(*rows[:row_count], strict=True))
        if model.get_summary()["met"]:
            texts, labels = zip(*rows[row_count : row_count + 3000], strict=True)
            is_flagged = np.isin(model.predict(texts), model.positive_) & ~model.has_seen(texts)
            outcomes.append(np.isin(labels, model.positive_)[is_flagged].mean() >= target)
    return {"qualified": len(outcomes), "reached": int(sum(outcomes))}


def measure_corrections() -> dict[str, int]:
    """Correct the 20 highest-scored OLID comments to harmless, and return how many are then predicted as such."""
    texts, labels = map(list, zip(*_load_rows("olid"), strict=True))
    scores = offlang.Model().fit(texts, labels).predict_proba(texts)[:, 1]
    ranked_texts = list(dict.fromkeys(texts[index] for index in np.argsort(-scores)))
    corrections = dict.fromkeys(ranked_texts[:20], "NOT")
    predictions = offlang.train(texts, labels, corrections=corrections).predict(list(corrections))
    return {"corrected": len(corrections), "learned": int((predictions == "NOT").sum())}


def measure_attributions(vihos_path: Path) -> dict[str, float]:
    """Compare word weights with the gold spans of the ViHOS training file at `vihos_path`, on 800 unseen comments."""
    frame = pd.read_csv(vihos_path).dropna().sample(frac=1, random_state=0)
    spans, training_count = [set(ast.literal_eval(cell)) for cell in frame["index_spans"]], len(frame) * 4 // 5
    texts = frame["content"].tolist()
    model = offlang.Model(positive=True).fit(texts[:training_count], list(map(bool, spans[:training_count])))
    words = pd.DataFrame(
        {
            "comment": index,
            "is_offensive": bool(spans[index]),
            "is_marked": not spans[index].isdisjoint(range(word["start"], word["end"])),
            "weight": word["weight"],
        }
        for index in range(training_count, training_count + 800)
        for word in offlang.explain(model, texts[index])["words"]
    )
    highest_words = words.loc[words[words["is_offensive"]].groupby("comment")["weight"].idxmax()]
    return {
        "average_precision": average_precision_score(words["is_marked"], words["weight"]),
        "chance": words["is_marked"].mean(),
        "highest_weight_in_span": highest_words["is_marked"].mean(),
        "highlighted_in_harmless": (words.loc[~words["is_offensive"], "weight"] > 0.5).mean(),
    }


def _create_added_rows(rows: Rows) -> dict[str, Rows]:
    templates = {
        "none": [],
        "duplicates": ["RT @anna: {text}", "{text}!", "{text} https://t.co/a1"],
        "copies": ["{text} so true", "Wow {text}", "{truncated}…"],
        "signature": ["{text} -- sent from my phone, please excuse any typos"],
        "quotation": ["[quote=anna]{text}[/quote] That is what she said"],
    }
    added_rows = {
        name: [
            (template.format(text=text, truncated=text[: len(text) * 4 // 5]), label)
            for template, (text, label) in product(variants, rows)
        ]
        for name, variants in templates.items()
    }
    return {**added_rows, "one comment": [(f"{rows[0][0]} {number}", rows[0][1]) for number in range(500)]}


def _load_rows(name: str, split: str = "train") -> Rows:
    comments = load_dataset(name, get_data_directory())[split]
    return list(zip(comments.texts, comments.labels, strict=True))


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m benchmarks.default_model", description=__doc__)
    parser.add_argument("--vihos", type=Path, help="ViHOS's train.csv, to also measure word attributions")
    vihos_path = parser.parse_args().vihos
    logging.getLogger("offlang").setLevel(logging.ERROR)
    for measure in (measure_duplicates, measure_target_precision, measure_corrections):
        print(json.dumps(measure()), flush=True)  # noqa: T201
    if vihos_path:
        print(json.dumps(measure_attributions(vihos_path)))  # noqa: T201
