"""Probability calibration."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# Keeps the logarithm finite: a random forest can predict exactly 0, and a float32 sigmoid exactly 1.
_EPSILON = 1e-7
_SCALE_BOUNDS = (1e-2, 1e2)
# A weak Gaussian prior on the scales. Without it, a small sample could amplify differences that are noise.
_SCALE_PRIOR_STD = 5


class Calibration(NamedTuple):
    """Vector scaling: a scale and a bias on each class's log-probability. With two classes, it is monotonic."""

    scales: list[float]
    biases: list[float]

    @classmethod
    def fit(cls, targets: np.ndarray, probabilities: np.ndarray) -> Self:
        """Fit to the class indices `targets` and the (examples, classes) `probabilities` of held-out examples."""
        logits, class_count = np.log(probabilities.astype(np.float64) + _EPSILON), probabilities.shape[1]
        # Platt's label smoothing prevents overconfidence on a small, separable sample.
        label_smoothing = 1 / (np.bincount(targets)[targets] + 2)[:, None]
        soft_targets = np.where(np.eye(class_count)[targets], 1 - label_smoothing, label_smoothing / (class_count - 1))

        def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            log_probabilities = log_softmax(parameters[:class_count] * logits + parameters[class_count:], axis=1)
            residuals = np.exp(log_probabilities) - soft_targets
            scale_z_scores = (parameters[:class_count] - 1) / _SCALE_PRIOR_STD
            gradient = np.r_[
                (residuals * logits).sum(axis=0) + scale_z_scores / _SCALE_PRIOR_STD, residuals.sum(axis=0)
            ]
            return (scale_z_scores**2).sum() / 2 - (soft_targets * log_probabilities).sum(), gradient

        initial_parameters = np.repeat([1.0, 0.0], class_count)
        bounds = [_SCALE_BOUNDS] * class_count + [(None, None)] * class_count
        solution = minimize(compute_loss_and_gradient, initial_parameters, jac=True, bounds=bounds).x.tolist()
        return cls(solution[:class_count], solution[class_count:])

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the calibrated `probabilities`, of shape (examples, classes)."""
        return np.exp(self.compute_log_probabilities(probabilities))

    def compute_log_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the logarithm of the calibrated `probabilities`, of shape (examples, classes)."""
        return log_softmax(self.scales * np.log(probabilities.astype(np.float64) + _EPSILON) + self.biases, axis=1)
