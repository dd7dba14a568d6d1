"""Means with confidence intervals, by method."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..api.records import Record

MEASURES = (
    "success",
    "a_min",
    "a_avg",
    "concealment",
    "side_by_side",
    "structure_left",
    "diverged",
)
_RESAMPLES = 2000


def interval(values: Sequence[float], groups: Sequence[Any]) -> dict[str, float]:
    """The mean and its 95% bootstrap interval. Values of one group are resampled together.

    Some prompt pairs are far easier than others, so treating their pictures as independent
    would make the interval too narrow.
    """
    if isinstance(values[0], bool) and len(set(values)) == 1:
        # All or none: resampling would show no doubt, so take the rule of three.
        mean, reach = float(values[0]), min(1.0, 3 / len(values))
        return {"mean": mean, "low": mean * (1 - reach), "high": max(mean, reach)}
    labels = np.unique([str(group) for group in groups], return_inverse=True)[1]
    if labels.max() == 0:
        labels = np.arange(len(values))
    sums, counts = np.bincount(labels, np.asarray(values, float)), np.bincount(labels)
    drawn = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    low, high = np.percentile(sums[drawn].sum(1) / counts[drawn].sum(1), [2.5, 97.5])
    return {"mean": float(np.mean(values)), "low": float(low), "high": float(high)}


def by_method(records: Sequence[Record], measures: Sequence[str]) -> dict[str, Record]:
    groups = defaultdict(list)
    for record in records:
        groups[record["method"]].append(record)
    return {
        method: {"count": len(group)}
        | {
            measure: interval([r[measure] for r in group], [r["prompts"] for r in group])
            for measure in measures
        }
        for method, group in groups.items()
    }


def table(summary: dict[str, Record], formats: dict[str, str]) -> str:
    """Markdown, with a column for each measure in `formats`. A format with a ± shows the range."""

    def cell(value: dict[str, float], form: str) -> str:
        mean, low, high = (format(value[end], form.rstrip("±")) for end in ("mean", "low", "high"))
        return f"{mean} ({low} to {high})" if form.endswith("±") else mean

    rows = [["method", "count", *formats], ["---"] * (len(formats) + 2)]
    for method, row in summary.items():
        rows.append([method, str(row["count"]), *(cell(row[m], formats[m]) for m in formats)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
