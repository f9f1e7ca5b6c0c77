"""Fitted scikit-learn baselines as plain arrays, which unlike a pickle are not tied to one scikit-learn version."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, Tree

_NODE_FIELDS = {"left_child": np.int32, "right_child": np.int32, "feature": np.int32, "threshold": np.float32}


def convert_to_arrays(model: Any) -> dict[str, np.ndarray]:
    """Return the parameters of the fitted naive Bayes, linear or random forest `model`, by serialized name."""
    if not isinstance(model, RandomForestClassifier):
        return {name: getattr(model, attribute) for name, attribute in _get_linear_attributes(model).items()}
    trees = [estimator.tree_ for estimator in model.estimators_]
    nodes = np.concatenate([tree.__getstate__()["nodes"] for tree in trees])
    return {
        "sizes": np.array([tree.node_count for tree in trees]),
        "shares": np.concatenate([tree.value for tree in trees]).astype(np.float32),
        **{name: nodes[name].astype(dtype) for name, dtype in _NODE_FIELDS.items()},
    }


def restore_from_arrays(model: Any, feature_count: int, class_count: int, arrays: dict[str, np.ndarray]) -> Any:
    """Set the fitted attributes of an estimator.

    Args:
        model: An unfitted estimator, which is modified in place.
        feature_count: The number of input features.
        class_count: The number of classes.
        arrays: The result of `convert_to_arrays`.

    Returns:
        `model`.
    """
    if isinstance(model, RandomForestClassifier):
        split_indices = np.cumsum(arrays.pop("sizes"))[:-1]
        model.estimators_ = [
            _restore_tree(feature_count, class_count, dict(zip(arrays, tree_arrays, strict=True)))
            for tree_arrays in zip(*(np.split(array, split_indices) for array in arrays.values()), strict=True)
        ]
    else:
        for name, attribute in _get_linear_attributes(model).items():
            setattr(model, attribute, arrays[name])
    return _set_shape_attributes(model, feature_count, class_count)


def _get_linear_attributes(model: Any) -> dict[str, str]:
    if isinstance(model, MultinomialNB):
        return {"weights": "feature_log_prob_", "biases": "class_log_prior_"}
    return {"weights": "coef_", "biases": "intercept_"}


def _restore_tree(feature_count: int, class_count: int, arrays: dict[str, np.ndarray]) -> DecisionTreeClassifier:
    nodes = np.zeros(len(arrays["feature"]), NODE_DTYPE)
    for name in _NODE_FIELDS:
        nodes[name] = arrays[name]
    # scikit-learn dereferences the child and feature indices without bounds checks.
    parent_indices = np.flatnonzero(nodes["left_child"] != TREE_LEAF)
    child_indices = np.stack([nodes["left_child"], nodes["right_child"]])[:, parent_indices]
    feature_indices = nodes["feature"][parent_indices]
    is_valid_child = (parent_indices < child_indices) & (child_indices < len(nodes))
    is_valid_feature = (feature_indices >= 0) & (feature_indices < feature_count)
    if not (len(nodes) and (is_valid_child & is_valid_feature).all()):
        raise ValueError("a tree is empty, or has a child or feature index out of bounds")
    tree = DecisionTreeClassifier()
    tree.tree_ = Tree(feature_count, np.array([class_count], np.intp), 1)
    values = arrays["shares"].astype(np.float64)
    tree.tree_.__setstate__({"max_depth": len(nodes), "node_count": len(nodes), "nodes": nodes, "values": values})
    return _set_shape_attributes(tree, feature_count, class_count)


def _set_shape_attributes(model: Any, feature_count: int, class_count: int) -> Any:
    model.classes_, model.n_classes_ = np.arange(class_count), class_count
    model.n_features_in_, model.n_outputs_ = feature_count, 1
    return model
