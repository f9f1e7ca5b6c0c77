"""The ONNX Runtime peer, with default dynamic int8 quantization, under which a prediction depends on its batch."""

import tempfile
from pathlib import Path

import onnxruntime
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic

from benchmarks.cases import Case
from benchmarks.pytorch import iter_inference_batches, load_model


def run_inference(case: Case) -> None:
    model, tokenizer = load_model(case, transformers.AutoModelForSequenceClassification)
    example = dict(tokenizer(["yes", "no, thank you"], padding=True, return_tensors="pt"))
    with tempfile.TemporaryDirectory() as directory:
        float32_path, int8_path = Path(directory, "float32.onnx"), Path(directory, "int8.onnx")
        axes = {name: {0: "texts", 1: "tokens"} for name in example}
        torch.onnx.export(
            model, (), float32_path, kwargs=example, input_names=list(example), dynamic_axes=axes, dynamo=False
        )
        quantize_dynamic(float32_path, int8_path)
        session = onnxruntime.InferenceSession(int8_path)
    for inputs in iter_inference_batches(case, tokenizer):
        session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
