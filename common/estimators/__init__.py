"""The base classifier and the meta-estimators."""
