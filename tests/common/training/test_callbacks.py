import keras
import numpy as np
import pytest

from common.training.callbacks import MacroF1, create_early_stopping, create_plateau_schedule
from common.training.optimizer import Adam


def fit_with_history(f1_by_epoch, *extra_callbacks, probability_by_epoch=()):
    """Return each epoch's learning rate, each epoch's weight, and the final weight."""
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
    model.compile(Adam(1e-3, epsilon=1e-7), "mse")
    f1_scores, positive_probabilities, weights = iter(f1_by_epoch), iter(probability_by_epoch), []

    def predict_proba():
        weights.append(model.get_weights()[0].item())
        probability = next(positive_probabilities, 0.5)
        return np.array([[1 - probability, probability]])

    macro_f1_callback = MacroF1(predict_proba, targets=np.array([1]))
    macro_f1_callback.compute_metric = lambda _: next(f1_scores)
    callbacks = [
        macro_f1_callback,
        create_plateau_schedule(patience=2, factor=0.6, min_learning_rate=1e-4),
        *extra_callbacks,
    ]
    history = model.fit(np.ones((4, 1)), np.full((4, 1), 9.0), epochs=len(f1_by_epoch), callbacks=callbacks, verbose=0)
    return history.history["learning_rate"], weights, model.get_weights()[0].item()


def test_plateau_reduces_learning_rate_and_macro_f1_restores_best_epoch():
    learning_rates, weights, final_weight = fit_with_history([0.5, 0.6, 0.6, 0.6, 0.7, 0.65, 0.7, 0.6])
    assert learning_rates == pytest.approx([1e-3] * 4 + [6e-4] * 3 + [3.6e-4])
    assert len(set(weights)) == 8
    assert final_weight == weights[4]


def test_macro_f1_breaks_ties_by_validation_loss():
    _, weights, final_weight = fit_with_history([1, 1, 1, 0.9], probability_by_epoch=[0.51, 0.9, 0.8, 0.99])
    assert final_weight == weights[1]


def test_early_stopping_restores_best_epoch():
    _, weights, final_weight = fit_with_history(
        [0.5, 0.6, 0.5, 0.7, 0.7, 0.6, 0.6, 0.9], create_early_stopping(patience=3)
    )
    assert len(weights) == 7
    assert final_weight == weights[3]


def test_plateau_schedule_stops_at_min_learning_rate():
    assert fit_with_history([0.5] * 14)[0][-1] == pytest.approx(1e-4)


def test_macro_f1_at_best_threshold_rewards_ranking_below_one_half():
    targets, scores = np.array([0, 0, 0, 1]), np.array([0.1, 0.1, 0.1, 0.3])
    probabilities = np.c_[1 - scores, scores]
    assert MacroF1(None, targets, at_best_threshold=True).compute_metric(probabilities) == 1
    assert MacroF1(None, targets).compute_metric(probabilities) == pytest.approx(3 / 7)
