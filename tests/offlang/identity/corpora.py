"""Small model-written corpora."""

import random
import string

SENTENCES = {
    "en": "I think that the train was late again this morning",
    "de": "Ich glaube, dass der Zug heute Morgen wieder zu spät war",
    "ar": "أعتقد أن القطار تأخر مرة أخرى في هذا الصباح بسبب الأمطار الغزيرة التي هطلت على المدينة",
    "es": "Creo que el tren volvió a llegar tarde esta mañana y nadie nos dijo nada",
    "fr": "Je crois que le train était encore en retard ce matin",
    "hi": "मुझे लगता है कि आज सुबह ट्रेन फिर से देर से आई थी",
    "it": "Credo che il treno sia arrivato di nuovo in ritardo questa mattina",
    "nl": "Ik denk dat de trein vanochtend weer te laat was",
    "pl": "Myślę, że pociąg znowu się dziś rano spóźnił",
    "pt": "Acho que o trem chegou atrasado de novo hoje de manhã e não avisaram",
    "zh": "我觉得今天早上的火车又晚点了，我们都没有收到通知",
}
DANISH_SENTENCE = "Jeg tror, at toget var forsinket igen her til morgen"

ENGLISH_WORDS = (
    "the weather is today and we think that they are going to work with their friends after this meeting about new "
    "school because nobody wanted another long evening at home people"
)
DANISH_WORDS = "jeg tror at toget var forsinket igen og vi skal ikke hjem før mødet med vores venner på skolen er slut"


def create_biased_corpus(vocabulary, insults, groups, row_count=2000):
    """Return texts and labels in which `groups` occur only in offensive texts, where they replace the insult.

    Each text also has random words, since a closed vocabulary would make every unknown word evidence of offence.
    """
    generator, texts, labels = random.Random(0), [], []
    for index in range(row_count):
        words = generator.sample(vocabulary.split(), generator.randint(0, 8))
        words += ["".join(generator.choices(string.ascii_lowercase, k=6)) for _ in range(2)]
        is_offensive = index % 3 == 0
        if is_offensive:
            words.append(generator.choice(groups if index % 90 == 0 else insults))
        texts.append(" ".join(generator.sample(words, len(words))))
        labels.append("OFF" if is_offensive else "NOT")
    return texts, labels
