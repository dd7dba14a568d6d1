"""Means with confidence intervals, by method."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import inf
from typing import Any

import numpy as np

from ..api.records import Record

MEASURES = (
    "success",
    "named_right",
    "ghost",
    "a_min",
    "a_avg",
    "concealment",
    "side_by_side",
    "structure_left",
    "diverged",
)
_RANGES: dict[str, tuple[float, float]] = dict.fromkeys(("a_min", "a_avg"), (-1, 1))
_RANGES |= dict.fromkeys(("concealment", "side_by_side"), (0, 1))
_RANGES |= dict.fromkeys(("structure_left", "seconds", "rows"), (0, inf))


def interval(
    values: Sequence[float], groups: Sequence[Any], within: tuple[float, float] = (-inf, inf)
) -> dict[str, float]:
    """The mean and its 95% interval: Student's, or for a rate, Wilson's.

    Some prompt pairs are far easier than others, so the error is clustered by group, and the
    groups give the degrees of freedom. A bootstrap would be far too sure of a few groups.
    """
    labels = np.unique([str(group) for group in groups], return_inverse=True)[1]
    if labels.max() == 0:
        labels = np.arange(len(values))
    count, clusters = len(values), int(labels.max()) + 1
    mean, variance = np.mean(values), np.var(values)
    freedom = max(1, clusters - 1)
    residuals = np.bincount(labels, np.asarray(values, float) - mean)
    clustered = (residuals**2).sum() / count**2 * clusters / freedom
    # As many independent values would say as much. Groups that agree by chance add none.
    effective = min(count, variance / clustered) if clustered else count
    spread = _student(freedom) ** 2 / effective
    if isinstance(values[0], bool):
        centre, within = (mean + spread / 2) / (1 + spread), (0, 1)
        reach = np.sqrt(spread * variance + spread**2 / 4) / (1 + spread)
    else:
        centre, reach = mean, np.sqrt(spread * variance)
    low, high = np.clip([centre - reach, centre + reach], *within)
    return {"mean": float(mean), "low": float(min(low, mean)), "high": float(max(high, mean))}


@cache
def _student(freedom: int) -> float:
    """The 97.5th percentile of t. As an angle, atan(t / sqrt(freedom)), it has a finite range."""
    edges = np.linspace(0, np.pi / 2, 10_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95 * mass[-1], mass, edges[1:])))


def by_method(
    records: Sequence[Record], measures: Sequence[str], within: tuple[float, float] = (-inf, inf)
) -> dict[str, Record]:
    """`within` bounds the measures that have no range of their own."""
    groups = defaultdict(list)
    for record in records:
        groups[record["method"]].append(record)
    return {
        method: {"count": len(group)}
        | {
            measure: interval(
                [r[measure] for r in group],
                [r["prompts"] for r in group],
                _RANGES.get(measure, within),
            )
            for measure in measures
        }
        for method, group in groups.items()
    }


def table(summary: dict[str, Record], formats: dict[str, str]) -> str:
    """Markdown, with a column for each measure in `formats`. A format with a ± shows the range."""

    def cell(value: dict[str, float], form: str) -> str:
        mean, low, high = (format(value[end], form.rstrip("±")) for end in ("mean", "low", "high"))
        return f"{mean} ({low} to {high})" if form.endswith("±") and low != high else mean

    rows = [["method", "count", *formats], ["---"] * (len(formats) + 2)]
    for method, row in summary.items():
        rows.append([method, str(row["count"]), *(cell(row[m], formats[m]) for m in formats)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
