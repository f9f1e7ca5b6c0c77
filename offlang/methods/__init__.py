"""The method registry, and the estimators beyond those of the papers."""
