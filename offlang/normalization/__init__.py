"""The normalization of comments for users' models, in training and inference."""

from offlang.normalization.comments import normalize_comment
from offlang.normalization.graphemes import GRAPHEME_PATTERN, split_graphemes
from offlang.normalization.marks import limit_combining_marks

__all__ = ["GRAPHEME_PATTERN", "limit_combining_marks", "normalize_comment", "split_graphemes"]
