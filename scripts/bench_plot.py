"""Draw weft against the best peer in each two-sided row, from what `./run bench` has saved."""

import argparse
import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

# The row between allocated buffers is measured with the one-sided ones.
SOURCES = {"shm": ("two-sided", "one-sided-1-MiB"), "tcp": ("two-sided",)}
LABELS = {
    "latency_8B": "Latency, 8 B",
    "latency_4KiB": "Latency, 4 KiB",
    "rate_8B": "Rate, 8 B",
    "bandwidth_64KiB": "Bandwidth, 64 KiB",
    "bandwidth_1MiB": "Bandwidth, 1 MiB",
    "send_1MiB_alloc": "1 MiB, allocated",
    "deep_match_4096": "Deep match",
    "wait_after_absence_8MiB": "Wait after absence",
}
# Middle tones on no background, which show on light and dark pages alike.
INK = "#7b828c"
TARGET = "#d9701a"
COLORS = {"near": "#2f81d6", "far": "#2ba38b"}
TICKS = (0.5, 0.8, 1, 1.25, 2, 5, 50, 1000)
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "weft",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "savefig.transparent": True,
    **dict.fromkeys(("text.color", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
}


@dataclass
class Bar:
    """Speeds are multiples of the best peer's, so that more is better in times and rates alike."""

    row: str
    placement: str
    speed: float
    target: float
    is_met: bool


def bar_from(placement: str, verdict: dict[str, Any]) -> Bar:
    power = -1 if verdict["relation"] == "<=" else 1
    speed, target = verdict["value"] ** power, verdict["bound"] ** power
    return Bar(verdict["figure"].split(":")[1], placement, speed, target, verdict["is_met"])


def read_bars(folder: Path, driver: str) -> list[Bar]:
    paths = (folder / f"{driver}-{name}.json" for name in SOURCES[driver])
    return [
        bar_from(placement, verdict)
        for path in paths
        if path.exists()
        for placement, results in json.loads(path.read_text()).items()
        for verdict in results["verdicts"]
    ]


def stretch(speed: Any) -> Any:
    """On a plain logarithmic axis, a factor of 1,000 would hide the gaps of 5%."""
    return numpy.arcsinh(4 * numpy.log(numpy.maximum(speed, 1e-9)))


def unstretch(position: Any) -> Any:
    return numpy.exp(numpy.sinh(position) / 4)


def draw_bar(axes: Any, bar: Bar, y: float, height: float) -> None:
    digits = max(0, 2 - int(math.log10(max(bar.speed, 1))))
    axes.barh(y, bar.speed - 1, height * 0.88, left=1, color=COLORS[bar.placement])
    axes.annotate(
        f"{bar.speed:,.{digits}f}{'' if bar.is_met else ' missed'}",
        (max(bar.speed, bar.target, 1), y),
        xytext=(4, 0),
        textcoords="offset points",
        va="center_baseline",
        fontsize=8,
    )


def draw_driver(axes: Any, bars: list[Bar], rows: list[str], placements: list[str]) -> None:
    height = 0.76 / len(placements)
    for bar in bars:
        offset = placements.index(bar.placement) - (len(placements) - 1) / 2
        draw_bar(axes, bar, rows.index(bar.row) + offset * height, height)
    for row, target in {bar.row: bar.target for bar in bars}.items():
        y = rows.index(row)
        axes.plot([target, target], [y - 0.44, y + 0.44], color=TARGET, linewidth=2)
    axes.axvline(1, color=INK, linewidth=0.8, zorder=1)
    axes.set_yticks(range(len(rows)), [LABELS[row] for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines[["left", "right", "top"]].set_visible(False)


def draw(bars: dict[str, list[Bar]]) -> Any:
    every = [bar for some in bars.values() for bar in some]
    rows = [row for row in LABELS if any(bar.row == row for bar in every)]
    placements = [place for place in COLORS if any(bar.placement == place for bar in every)]
    ends = [end for bar in every for end in (bar.speed, bar.target, 1)]
    figure = Figure(figsize=(9, 1.3 + 0.42 * len(rows)), layout="constrained")
    (panels,) = figure.subplots(1, len(bars), sharey=True, squeeze=False)
    for axes, driver in zip(panels, bars, strict=True):
        axes.set_title(driver, fontweight="bold")
        axes.set_xscale("function", functions=(stretch, unstretch))
        draw_driver(axes, bars[driver], rows, placements)
        axes.set_xticks(TICKS, [f"{tick:,}" for tick in TICKS])
        axes.set_xlim(min(ends) * 0.93, unstretch(stretch(max(ends)) + 0.7))
    keys = [Patch(color=COLORS[place], label=f"CPUs {place}") for place in placements]
    keys.append(Line2D([], [], color=TARGET, marker="|", ms=11, mew=2, ls="", label="Target"))
    panels[-1].legend(handles=keys, loc="upper right", frameon=False)
    figure.supxlabel("weft's speed as a multiple of the best peer's (stretched around 1)", size=9)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the folder of compare's JSON files")
    parser.add_argument("picture", type=Path, help="an .svg or .png file to write")
    args = parser.parse_args()
    bars = {driver: found for driver in SOURCES if (found := read_bars(args.results, driver))}
    if not bars:
        sys.exit(f"{args.results} has no verdicts; first do ./run bench two-sided")
    with matplotlib.rc_context(STYLE):
        draw(bars).savefig(args.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
