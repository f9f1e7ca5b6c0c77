"""Bidirectional GRUs and LSTMs with minimal computation per time step."""

from typing import Any

import keras
from keras import ops

from common.training import devices
from common.training.kernels import read_tensor, scan_steps


@keras.saving.register_keras_serializable(package="brums")
class Bidirectional(keras.layers.Bidirectional):
    """Keras's layer with the same arguments, weights and outputs, but faster for a default GRU or LSTM on a CPU.

    Maps (batch, steps, features) to (batch, steps, 2 * units). Sequences must be right-padded, and masked steps give
    zeros. The fast path projects the inputs of all steps in one matmul, and its loop needs no mask: each sequence is
    reversed within its own length, so the padding comes last in both directions.
    """

    def call(self, sequences: Any, initial_state: Any = None, mask: Any = None, training: Any = None) -> Any:
        # On a GPU, Keras's built-in layers can use cuDNN.
        if devices.get_gpu_names() or initial_state is not None or not self._supports_fast_path():
            return super().call(sequences, initial_state, mask, training)
        step_mask = ops.ones_like(sequences[..., 0], "int32") if mask is None else ops.cast(mask, "int32")
        batch_size, step_count = ops.shape(step_mask)
        batch_indices = ops.arange(batch_size, dtype="int32")
        step_indices = ops.arange(step_count, dtype="int32")[:, None]
        flat_inputs = ops.reshape(sequences, (-1, sequences.shape[-1]))  # (batch * steps, features)
        reversed_step_indices = ops.maximum(ops.sum(step_mask, axis=1) - 1 - step_indices, 0)  # (steps, batch)

        direction_outputs = []
        for layer, step_order in ((self.forward_layer, step_indices), (self.backward_layer, reversed_step_indices)):
            inputs = ops.take(flat_inputs, batch_indices * step_count + step_order, axis=0)  # (steps, batch, features)
            projected = ops.matmul(inputs, layer.cell.kernel)
            states = (_run_gru if isinstance(layer, keras.layers.GRU) else _run_lstm)(layer.cell, projected)
            output_indices = ops.transpose(step_order * batch_size + batch_indices)  # (batch, steps)
            direction_outputs.append(ops.take(ops.reshape(states, (-1, layer.units)), output_indices, axis=0))
        return ops.concatenate(direction_outputs, axis=-1) * ops.cast(step_mask, self.compute_dtype)[..., None]

    def _supports_fast_path(self) -> bool:
        """Return whether `_run_gru` and `_run_lstm` implement the configuration of the wrapped layers."""
        return self.merge_mode == "concat" and all(
            type(layer) in (keras.layers.GRU, keras.layers.LSTM)
            and layer.go_backwards == (layer is self.backward_layer)
            and (layer.return_sequences and layer.use_bias and getattr(layer, "reset_after", True))
            and not (layer.return_state or layer.stateful or layer.dropout or layer.recurrent_dropout)
            and (layer.activation, layer.recurrent_activation) == (keras.activations.tanh, keras.activations.sigmoid)
            for layer in (self.forward_layer, self.backward_layer)
        )


def _run_gru(cell: keras.layers.GRUCell, projected: Any) -> Any:
    """Maps (steps, batch, 3 * units) to (steps, batch, units)."""
    recurrent_kernel, (input_bias, recurrent_bias) = read_tensor(cell.recurrent_kernel), ops.unstack(cell.bias)

    def compute_step(hidden_state: Any, inputs: Any) -> Any:
        update_gate, reset_gate, candidate = ops.split(inputs, 3, axis=1)
        recurrent = ops.matmul(hidden_state, recurrent_kernel) + recurrent_bias
        recurrent_update, recurrent_reset, recurrent_candidate = ops.split(recurrent, 3, axis=1)
        candidate = ops.tanh(candidate + ops.sigmoid(reset_gate + recurrent_reset) * recurrent_candidate)
        return candidate + ops.sigmoid(update_gate + recurrent_update) * (hidden_state - candidate)

    return scan_steps(compute_step, _create_zero_state(cell, projected), projected + input_bias)


def _run_lstm(cell: keras.layers.LSTMCell, projected: Any) -> Any:
    """Maps (steps, batch, 4 * units) to (steps, batch, units)."""
    recurrent_kernel = read_tensor(cell.recurrent_kernel)

    def compute_step(states: Any, inputs: Any) -> Any:
        hidden_state, cell_state = states
        preactivations = inputs + ops.matmul(hidden_state, recurrent_kernel)
        input_gate, forget_gate, candidate, output_gate = ops.split(preactivations, 4, axis=1)
        cell_state = ops.sigmoid(forget_gate) * cell_state + ops.sigmoid(input_gate) * ops.tanh(candidate)
        return ops.sigmoid(output_gate) * ops.tanh(cell_state), cell_state

    return scan_steps(compute_step, (_create_zero_state(cell, projected),) * 2, projected + cell.bias)[0]


def _create_zero_state(cell: Any, projected: Any) -> Any:
    return ops.zeros((ops.shape(projected)[1], cell.units), projected.dtype)
