"""Statistics as pure functions of per-arm moments. Nothing here sees a user or an event."""

from armwise.stats.confidence_sequence import sequence_bound
from armwise.stats.contrasts import Contrast, contrast, contrast_with_zero, difference_skewness
from armwise.stats.corrections import benjamini_hochberg, corrected, holm
from armwise.stats.curves import band, likelihood
from armwise.stats.effects import effect, estimate, preference, summarise
from armwise.stats.moments import Moments, Term, pool, terms
from armwise.stats.normal import normal_bound, two_sided_p
from armwise.stats.spending import spending_bound
from armwise.stats.split import SampleRatio, sample_ratio

__all__ = [
    "Contrast",
    "Moments",
    "SampleRatio",
    "Term",
    "band",
    "benjamini_hochberg",
    "contrast",
    "contrast_with_zero",
    "corrected",
    "difference_skewness",
    "effect",
    "estimate",
    "holm",
    "likelihood",
    "normal_bound",
    "pool",
    "preference",
    "sample_ratio",
    "sequence_bound",
    "spending_bound",
    "summarise",
    "terms",
    "two_sided_p",
]
