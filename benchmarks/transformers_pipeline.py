"""The peer of `cold-start-xlmr`. Its arguments are a checkpoint directory and a CSV file, and it prints CSV scores."""

import csv
import gc
import sys


def main(directory: str, input_path: str) -> None:
    # As in offlang, the garbage collector traverses the libraries neither during the imports nor at exit.
    gc.disable()
    import transformers

    pipeline = transformers.pipeline("text-classification", directory, top_k=None)
    with open(input_path, encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    writer = csv.DictWriter(sys.stdout, [f"score_{label}" for label in pipeline.model.config.label2id])
    writer.writeheader()
    for scores in pipeline(texts, truncation=True, max_length=128):
        writer.writerow({f"score_{item['label']}": item["score"] for item in scores})
    gc.freeze()


if __name__ == "__main__":
    main(*sys.argv[1:])
