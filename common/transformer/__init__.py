"""BERT, RoBERTa and XLM-R as Keras 3 models, loaded from Hugging Face checkpoints."""
