"""The choice of a label for generated texts, where several labels are harmless or several are offensive."""

from collections import defaultdict
from collections.abc import Sequence

from offlang.identity.insertion import Example

MAX_TEXTS_PER_LABEL, MAX_TEXT_CHARACTERS = 500, 300


def label_texts(texts: Sequence[str], examples: Sequence[Example]) -> list[Example]:
    """Return each of `texts` with the one label of `examples` that suits them best on average.

    The most frequent label can be wrong: if only "hate" is positive, "rude" may outnumber "clean".
    """
    texts_by_label = defaultdict(list)
    for text, label, _ in examples:
        texts_by_label[label].append(text[:MAX_TEXT_CHARACTERS])
    labels = list(texts_by_label)
    index = _find_most_probable_class(texts, list(texts_by_label.values())) if texts and len(labels) > 1 else 0
    return [Example(text, labels[index]) for text in texts]


def _find_most_probable_class(texts: Sequence[str], class_texts: list[list[str]]) -> int:
    """Return the index in `class_texts` of the class with the highest mean probability for `texts`."""
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import LogisticRegression

    samples = [members[:: 1 + len(members) // MAX_TEXTS_PER_LABEL] for members in class_texts]
    vectorizer = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=2**14)
    classifier = LogisticRegression(class_weight="balanced").fit(
        vectorizer.transform([text for sample in samples for text in sample]),
        [index for index, sample in enumerate(samples) for _ in sample],
    )
    return int(classifier.predict_proba(vectorizer.transform(texts)).mean(axis=0).argmax())
