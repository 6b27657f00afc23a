"""The metrics that `rank` and `predict` offer, by the names that users type."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from armwise.errors import InputError
from armwise.files.names import suggest
from armwise.offline.scoring.results import About
from armwise.ranking import ERROR_MEASURES, LIST_MEASURES

RANK_DEFAULTS = ("ndcg@10", "precision@10", "recall@10", "hit_rate@10", "mrr", "map", "ndcg")
PREDICT_DEFAULTS = (
    *("rmse", "mae", "mse", "reversals", "rmse_user", "mae_user", "mae_high", "coverage"),
    *("spearman", "fcp", "auc", "accuracy", "precision", "recall", "f1"),
)

ORDER_METRICS = {
    "spearman": About(about="Rank correlation of a user's scores and ratings, averaged over users"),
    "fcp": About(about="Share of a user's differently rated pairs that are put in the right order"),
    "fcp_user": About(about="Each user's share of pairs in the right order, averaged over users"),
}
RANK_METRICS = {name: About(about=m.about) for name, m in LIST_MEASURES.items()} | ORDER_METRICS
PREDICT_METRICS = {
    **{
        name + suffix: About(about=measure.about + over, better="lower")
        for name, measure in ERROR_MEASURES.items()
        for suffix, over in (
            ("", ""),
            ("_user", ", for each user and then averaged"),
            ("_high", ", on liked items only"),
        )
    },
    "coverage": About(about="Share of the ratings that have a prediction"),
    **ORDER_METRICS,
    "auc": About(about="Chance that a liked item has a higher prediction than one not liked"),
    "auc_user": About(about="Each user's area under the ROC curve, averaged over users"),
    "accuracy": About(about="Share of ratings that are rightly predicted to be liked or not"),
    "precision": About(about="Of the items predicted to be liked, the share that were"),
    "recall": About(about="Of the liked items, the share predicted to be"),
    "f1": About(about=LIST_MEASURES["f1"].about),
}

# trec_eval's names, which are pointed to ours.
_ELSEWHERE = {
    "p": "precision",
    "success": "hit_rate",
    "recip_rank": "mrr",
    "rprec": "r_precision",
    "gm_map": "gmap",
    "ndcg_cut": "ndcg",
    "map_cut": "map",
}


@dataclass(frozen=True)
class RankMetric:
    """A measure at a cut-off, or on the whole list."""

    measure: str
    cutoff: int | None

    @property
    def name(self) -> str:
        return self.measure if self.cutoff is None else f"{self.measure}@{self.cutoff}"


def rank_metrics(names: Sequence[str] | None) -> list[RankMetric]:
    metrics = []
    for name in split_names(names) or RANK_DEFAULTS:
        if name.partition("@")[0] not in RANK_METRICS:
            raise _unknown(name, RANK_METRICS, PREDICT_METRICS, "predict")
        metrics.append(at_cutoff(name))
    return list(dict.fromkeys(metrics))


def at_cutoff(name: str) -> RankMetric:
    measure, at, cutoff = name.partition("@")
    if at and not (re.fullmatch("[0-9]{1,9}", cutoff) and int(cutoff)):
        raise InputError(f"the cut-off in {name!r} must be 1 or more, as in {measure}@10")
    return RankMetric(measure, int(cutoff) if at else None)


def predict_metrics(names: Sequence[str] | None) -> dict[str, About]:
    chosen = split_names(names) or PREDICT_DEFAULTS
    for name in chosen:
        if name not in PREDICT_METRICS:
            raise _unknown(name, PREDICT_METRICS, RANK_METRICS, "rank")
    return {name: PREDICT_METRICS[name] for name in chosen}


def split_names(names: Sequence[str] | None) -> list[str]:
    """Metrics as typed: in any case, and perhaps several in one text."""
    text = names if isinstance(names, str) else " ".join(names or ())
    return text.lower().replace(",", " ").split()


def _unknown(name: str, known: Collection[str], others: Collection[str], tool: str) -> InputError:
    if name.partition("@")[0] in others:
        return InputError(f"{name!r} is a metric of `offline {tool}`, not of this command")
    stem = re.sub(r"[@_.]?[0-9]+$", "", name)
    meant = _ELSEWHERE.get(stem, stem)
    cutoff = name[len(stem) :].lstrip("@_.")
    hint = suggest(name, list(known))
    if meant in known:
        hint = f" (did you mean `{meant}{'@' if cutoff else ''}{cutoff}`?)"
    return InputError(f"there is no metric {name!r}{hint}: choose from {', '.join(known)}")
