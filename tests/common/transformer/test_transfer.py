"""The checkpoints that fine-tuning and masked language modelling write."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from common.errors import InputError
from common.transformer import checkpoint_writer
from common.transformer.checkpoint import Checkpoint
from common.transformer.classifier import TransformerClassifier
from common.transformer.masked_lm import mask_batch, pretrain_masked_lm
from common.transformer.packing import EMPTY, pack_sequences
from common.transformer.settings import FineTuningConfig, MaskedLMConfig
from common.transformer.training import Trainer
from tests.support import create_toy_task

TEXTS, LABELS = create_toy_task(64)
TEST_TEXTS = create_toy_task(40, seed=1)[0]
MASKED_LM_SETTINGS = MaskedLMConfig(1e-2, 2, 8, 0.1, 0.0, precision="float32", mask_share=0.3)
# The only step is a warmup step with a learning rate of zero, so the weights stay as loaded.
NO_UPDATE_SETTINGS = FineTuningConfig(1e-2, 1, 64, 0.5, 0.0)


@pytest.fixture(scope="module", params=["bert", pytest.param("xlm-roberta", marks=pytest.mark.slow)])
def transfer_steps(request, checkpoints, tmp_path_factory):
    """A fitted classifier, its checkpoint, and that checkpoint after masked language modelling."""
    directory = tmp_path_factory.mktemp("chain")
    source = TransformerClassifier(checkpoints[request.param], FineTuningConfig(3e-3, 8, 8, 0.1, 0.1)).fit(
        TEXTS, LABELS
    )
    source.save_checkpoint(directory / "source")
    pretrain_masked_lm(directory / "source", TEXTS, directory / "adapted", MASKED_LM_SETTINGS)
    return source, directory / "source", directory / "adapted"


def test_saved_checkpoint_loads_in_transformers_with_label_names(transfer_steps):
    source, directory, _ = transfer_steps
    texts = [*TEST_TEXTS, "buy cheap XYZ"]
    predictions = transformers.pipeline("text-classification", str(directory), top_k=None)(texts)
    rude_probabilities = [
        next(item["score"] for item in prediction if item["label"] == "rude") for prediction in predictions
    ]
    np.testing.assert_allclose(rude_probabilities, source.predict_proba(texts)[:, 1], atol=1e-5)


@pytest.mark.slow
def test_label_map_transfers_head_to_labels_in_reverse_order(transfer_steps, tmp_path):
    source, directory, _ = transfer_steps
    base_checkpoint = shutil.copytree(directory, tmp_path / "start")
    labels = [{"kind": "fine", "rude": "abuse"}[label] for label in LABELS]
    target = TransformerClassifier(
        base_checkpoint, NO_UPDATE_SETTINGS, label_map={"fine": "kind", "abuse": "rude"}
    ).fit(TEXTS, labels)
    shutil.rmtree(base_checkpoint)
    assert target.get_summary()["head_from"] == ["rude", "kind"]
    np.testing.assert_allclose(target.predict_proba(TEST_TEXTS)[:, ::-1], source.predict_proba(TEST_TEXTS), atol=1e-5)
    assert target.predict(["the idiot", "the lovely"]).tolist() == ["abuse", "fine"]


@pytest.mark.parametrize("label_map", [{"kind": "kind"}, {"kind": "rude", "rude": "rude"}, {"kind": "a", "rude": "b"}])
def test_fit_rejects_label_map_that_does_not_match_head(transfer_steps, label_map):
    with pytest.raises(InputError, match=r"has \['kind', 'rude'\]"):
        TransformerClassifier(transfer_steps[1], NO_UPDATE_SETTINGS, label_map=label_map).fit(TEXTS, LABELS)


def test_head_outputs_are_matched_by_name_without_label_map(transfer_steps, caplog):
    classifier = TransformerClassifier(transfer_steps[1], NO_UPDATE_SETTINGS)
    classifier.checkpoint_, classifier.classes_ = Checkpoint.find(transfer_steps[1]), np.array(["kind", "rude"])
    assert classifier._match_head_outputs() == [0, 1]
    classifier.classes_ = np.array(["abuse", "fine"])
    assert classifier._match_head_outputs() == []
    assert "output layer is new" in caplog.text


def test_saved_checkpoints_keep_untrained_heads(transfer_steps):
    original, source, adapted = (Checkpoint.find(name) for name in (transfer_steps[0].start, *transfer_steps[1:]))
    names = original.head_names
    assert adapted.labels == ["kind", "rude"]
    for name in (f"{names.pooler}.weight", f"{names.output}.weight", f"{names.output}.bias"):
        np.testing.assert_array_equal(adapted.read_tensor(name), source.read_tensor(name))
    for name in (f"{names.masked_lm_dense}.weight", f"{names.masked_lm_norm}.bias", names.masked_lm_bias):
        np.testing.assert_array_equal(source.read_tensor(name), original.read_tensor(name))
        assert not np.array_equal(adapted.read_tensor(name), source.read_tensor(name))


def compute_masked_lm_loss(directory):
    """Return PyTorch's loss on held-out texts, each with its second token masked."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    inputs = tokenizer(TEST_TEXTS, padding=True, return_tensors="pt")
    target_ids = inputs["input_ids"][:, 2].clone()
    inputs["input_ids"][:, 2] = tokenizer.mask_token_id
    logits = transformers.AutoModelForMaskedLM.from_pretrained(directory)(**inputs).logits[:, 2]
    return torch.nn.functional.cross_entropy(logits, target_ids).item()


def test_pretrain_masked_lm_lowers_held_out_loss(transfer_steps):
    assert compute_masked_lm_loss(transfer_steps[2]) < compute_masked_lm_loss(transfer_steps[1]) - 1


def expand_target_ids(batch):
    """Return (rows, row_length) labels: each masked token's original id, and PyTorch's `ignore_index` elsewhere."""
    labels = np.full(batch["token_ids"].shape, -100)
    rows, slots = np.nonzero(batch["output_positions"] != EMPTY)
    labels[rows, batch["output_positions"][rows, slots]] = batch["target_ids"][rows, slots]
    return labels


@pytest.mark.usefixtures("each_shape_mode")
@pytest.mark.slow
def test_masked_lm_steps_match_pytorch(checkpoints, tmp_path, monkeypatch):
    batches = []

    def mask_and_record(*arguments):
        batches.append(mask_batch(*arguments))
        return batches[-1]

    monkeypatch.setattr("common.transformer.masked_lm.mask_batch", mask_and_record)
    settings = replace(MASKED_LM_SETTINGS, epochs=1, warmup_share=0.0, epsilon=1e-4, max_gradient_norm=0.5)
    pretrain_masked_lm(checkpoints["xlm-roberta"], TEXTS[:24], tmp_path / "adapted", settings)

    reference = transformers.AutoModelForMaskedLM.from_pretrained(checkpoints["xlm-roberta"])
    optimizer = torch.optim.Adam(reference.parameters(), eps=1e-4)
    learning_rates = Trainer(settings, TEXTS[:24], 64).compute_learning_rates()
    assert len(batches) == 3
    for batch, learning_rate in zip(batches, learning_rates, strict=True):
        texts = [
            (row, batch["segments"][row] == slot)
            for row, slots in enumerate(batch["segments"])
            for slot in set(slots) - {EMPTY}
        ]
        labels = expand_target_ids(batch)
        logits = torch.cat(
            [reference(torch.tensor(batch["token_ids"][token_indices][None])).logits[0] for token_indices in texts]
        )
        target_ids = torch.tensor(np.concatenate([labels[token_indices] for token_indices in texts])).long()
        torch.nn.functional.cross_entropy(logits, target_ids).backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 0.5)
        optimizer.param_groups[0]["lr"] = learning_rate
        optimizer.step()
        optimizer.zero_grad()
    actual = transformers.AutoModelForMaskedLM.from_pretrained(tmp_path / "adapted").state_dict()
    for name, expected in reference.state_dict().items():
        np.testing.assert_allclose(actual[name], expected, atol=1e-5, err_msg=name)


def test_mask_batch_resamples_masks_with_bert_probabilities(checkpoints):
    checkpoint, rng = Checkpoint.find(checkpoints["bert"]), np.random.default_rng(0)
    sequences = checkpoint.tokenize([text * 3 for text in TEXTS], 64)
    packed = pack_sequences(sequences, 64, slot_count=16)
    batches = [mask_batch(packed, checkpoint, replace(MASKED_LM_SETTINGS, mask_share=0.15), rng) for _ in range(50)]
    masked_ids, labels = (
        np.array([batch["token_ids"] for batch in batches]),
        np.array(list(map(expand_target_ids, batches))),
    )
    original_ids = np.broadcast_to(packed.inputs["token_ids"], masked_ids.shape)
    is_selected, is_maskable = labels >= 0, ~np.isin(original_ids, checkpoint.tokenizer.all_special_ids)
    assert (labels == original_ids)[is_selected].all()
    assert len({batch["output_positions"].shape for batch in batches}) == 1
    assert not (is_selected & ~is_maskable).any()
    assert (masked_ids == original_ids)[~is_selected].all()
    assert is_selected[is_maskable].mean() == pytest.approx(0.15, abs=0.005)
    assert (masked_ids == checkpoint.tokenizer.mask_token_id)[is_selected].mean() == pytest.approx(0.8, abs=0.015)
    assert (masked_ids == original_ids)[is_selected].mean() == pytest.approx(0.1, abs=0.015)
    assert (is_selected[0] != is_selected[1]).any()


def test_pretraining_rejects_invalid_input_and_failed_save_leaves_no_files(transfer_steps, tmp_path, monkeypatch):
    source, directory, adapted = transfer_steps
    with pytest.raises(InputError, match="already exists"):
        pretrain_masked_lm(directory, TEXTS, adapted, MASKED_LM_SETTINGS)
    with pytest.raises(InputError, match="at least one token in the vocabulary"):
        pretrain_masked_lm(directory, ["", " "], tmp_path / "new", MASKED_LM_SETTINGS)
    with pytest.raises(InputError, match="at most 2"):
        pretrain_masked_lm(directory, TEXTS, tmp_path / "new", replace(MASKED_LM_SETTINGS, layers=3))
    headless = shutil.copytree(directory, tmp_path / "headless")
    transformers.AutoModel.from_pretrained(directory).save_pretrained(headless)
    with pytest.raises(InputError, match="needs a masked-LM head"):
        pretrain_masked_lm(headless, TEXTS, tmp_path / "new", MASKED_LM_SETTINGS)

    def raise_disk_full(path, tensors):
        path.write_text("partial")
        raise OSError("No space left on device")

    monkeypatch.setattr(checkpoint_writer, "write_tensors", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        source.save_checkpoint(tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir() if path.name != "cache"] == ["headless"]
