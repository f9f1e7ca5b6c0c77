"""Export of a fine-tuned transformer to other runtimes."""

from pathlib import Path
from typing import Any

from common.errors import InputError, require_extra
from common.filesystem import write_directory_atomically
from common.serialization import iter_components
from offlang.methods.blend import BlendedClassifier
from offlang.methods.registry import get_method
from offlang.model import model_io
from offlang.model.model import Model, resolve_model
from offlang.model.serialized_names import get_component_name

# By the serialized name of the classifier.
_CLEANING_DESCRIPTIONS = {
    "BertClassifier": "removes @handles and URLs",
    "WlvritClassifier": "replaces emoji with English names",
}


def export(model: Model | str | Path, out: str | Path, format: str = "huggingface") -> list[str]:
    """Export a transformer model to another runtime.

    Args:
        model: A fitted `Model`, or the directory of a saved one. Its method must be a transformer.
        out: The output directory, which must be new or empty.
        format: "huggingface" writes the transformer alone, as a checkpoint for `transformers`, with one subdirectory
            per member of a self-ensemble. "litert" writes a complete int8 offlang model that loads without
            TensorFlow, and requires the `litert` extra.

    Returns:
        The lines that `offlang export` prints, which state how the export differs from `model`.

    Raises:
        InputError: If `format` is unknown, the model is not a transformer or is already int8, or `out` is not empty.
    """
    from common.transformer.checkpoint_writer import check_output_directory

    if format not in _EXPORTERS:
        raise InputError(f"--format must be one of {', '.join(_EXPORTERS)}. Received: {format}")
    description = (
        model.description_ if isinstance(model, Model) else model_io.read_description(Path(model).expanduser())
    )
    method = get_method(description["method"])
    if not method.is_exportable:
        hint = " Its inference already runs without TensorFlow." if method.is_refitted else ""
        raise InputError(f"Only a transformer can be exported, and this model is {method.name}.{hint}")
    if description.get("int8"):
        raise InputError("This model is already quantized to int8. Export the original model.")
    if format == "litert":
        require_extra("ai_edge_litert", "litert", "--format litert")
    check_output_directory(Path(out).expanduser())
    return _EXPORTERS[format](resolve_model(model), Path(out).expanduser().resolve())


def _export_hugging_face(model: Model, output_directory: Path) -> list[str]:
    from common.transformer.classifier import TransformerClassifier

    components = list(iter_components(model))
    members = [component for component in components if isinstance(component, TransformerClassifier)]
    blends = [component for component in components if isinstance(component, BlendedClassifier)]
    threshold, max_length = model.threshold_, members[0].row_length
    cleaning = _CLEANING_DESCRIPTIONS[get_component_name(members[0])]
    notes = [
        "This directory contains only the transformer. It omits these steps of offlang's inference:",
        f"- Cleaning: offlang normalizes Unicode, reverts obfuscated spellings, and {cleaning}.",
        f"- Scoring by sentences, which covers a long comment. Pass truncation=True, max_length={max_length}.",
        "- Calibration: the exported model's scores are an uncalibrated softmax.",
        f"- The threshold, {threshold.value:.3f} on the calibrated probability: a pipeline predicts the argmax."
        if threshold
        else "- The threshold: this model has none.",
    ]
    for blend in blends:
        ngram_weight = 1 - blend.pool_.share
        notes.append(f"- The n-gram model, which has {ngram_weight:.0%} of the weight in the blend.")
    if len(members) > 1:
        notes.append(f"- Voting: the {len(members)} members are in separate directories, starting at member-1.")
    with write_directory_atomically(output_directory) as staging_directory:
        for member_number, member in enumerate(members, 1):
            member_directory = staging_directory / f"member-{member_number}" if len(members) > 1 else staging_directory
            member.save_checkpoint(member_directory, other_heads=False)
        (staging_directory / "README.md").write_text("\n".join([notes[0], "", *notes[1:], ""]), encoding="utf-8")
    return notes


def _export_litert(model: Model, output_directory: Path) -> list[str]:
    model_io.save_model(_quantize_component(model), {**model.description_, "int8": True}, output_directory)
    return [
        "This is a complete offlang model, with its cleaning, segment pooling, calibration and threshold.",
        "Quantization changes the probabilities slightly. Compare it with the original using `offlang evaluate`.",
    ]


def _quantize_component(component: Any) -> Any:
    """Return a copy of the fitted `component` in which every transformer is converted to int8."""
    from common.transformer.classifier import TransformerClassifier
    from offlang.methods.int8.conversion import convert_to_int8

    if isinstance(component, TransformerClassifier):
        return convert_to_int8(component)
    if isinstance(component, list):
        return list(map(_quantize_component, component))
    if hasattr(component, "from_state"):
        state = {name: _quantize_component(value) for name, value in component.get_state().items()}
        return component.from_state(**state)
    return component


_EXPORTERS = {"huggingface": _export_hugging_face, "litert": _export_litert}
