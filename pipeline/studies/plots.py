"""The reports' pictures, as SVG. Accuracies are percentages, and NaN is a blank."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import ParamSpec

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.studies.page import printable

P = ParamSpec("P")
Values = Sequence[float] | np.ndarray

#: Okabe and Ito's, which people with any colour vision tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#7f7f7f")
MARKERS = "osD^vP"
GREY = "#6b7280"
SIZE, WIDE = (5.6, 3.7), 11.6  # inches
MAX_LABEL = 48  # letters
MIN_SPAN = 30  # points of a scale of colours, so that a small difference looks small
STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "gaitpipe",
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e4e7ec",
    "legend.frameon": False,
    "lines.markersize": 4,
    "figure.constrained_layout.use": True,
}


def _svg(draw: Callable[P, Figure]) -> Callable[P, bytes]:
    @wraps(draw)
    def render(*arguments: P.args, **options: P.kwargs) -> bytes:
        with style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            draw(*arguments, **options).savefig(data := io.BytesIO(), format="svg", metadata=metadata)
        return data.getvalue()

    return render


@_svg
def cmc(curves: Mapping[str, Values], references: Mapping[str, Values]) -> Figure:
    """Each curve has shares of 1, from rank 1 on. `references` are drawn in grey."""
    axes = (figure := Figure(SIZE)).subplots()
    for number, curve in enumerate(curves.values()):
        axes.plot(np.arange(len(curve)) + 1, 100 * np.asarray(curve), **_line(number))
    for curve, dashes in zip(references.values(), ("--", ":"), strict=False):
        axes.plot(np.arange(len(curve)) + 1, 100 * np.asarray(curve), dashes, color=GREY)
    axes.set(xlabel="rank", ylabel="probes found by this rank (%)", ylim=(0, 102))
    axes.set_xticks([1, *range(5, len(curve) + 1, 5)])
    _legend(figure, axes.lines, [*curves, *references], 3)
    return figure


@_svg
def scores(edges: Values, genuine: Values, impostor: Values, measure: str) -> Figure:
    """Two histograms, each scaled to its own total."""
    axes = (figure := Figure(SIZE)).subplots()
    counts = np.array([genuine, impostor], float)
    used = np.flatnonzero(counts.sum(0))
    first, stop = (used[0], used[-1] + 1) if len(used) else (0, counts.shape[1])
    starts = np.arange(first, stop, max((stop - first) // 40, 1))
    counts, edges = np.add.reduceat(counts[:, :stop], starts, 1), np.asarray(edges)[[*starts, stop]]
    areas = [
        axes.stairs(100 * own / max(own.sum(), 1), edges, fill=True, alpha=0.55, color=colour)
        for own, colour in zip(counts, COLOURS, strict=False)
    ]
    axes.set(xlabel=measure, ylabel="share of such pairs (%)")
    _legend(figure, areas, ["the same person", "different people"], 2)
    return figure


@_svg
def heat_maps(
    panels: Mapping[str, np.ndarray], rows: Sequence[str], columns: Sequence[str], down: str, across: str
) -> Figure:
    """Each panel is (rows, columns). They share one scale."""
    width = min(0.36 * len(columns) + 1.3, WIDE / len(panels))
    figure = Figure((max(width, 3.2) * len(panels) + 0.6, max(0.27 * len(rows) + 1.1, 2.9)))
    known = np.concatenate([values[np.isfinite(values)] for values in panels.values()])
    high = known.max(initial=MIN_SPAN)
    low = known.min(initial=high - MIN_SPAN)
    for axes, (title, values) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        mesh = axes.pcolormesh(np.ma.masked_invalid(values), cmap="viridis", vmin=low, vmax=high)
        for (row, column), value in np.ndenumerate(values):
            if np.isfinite(value):
                colour = "black" if value > low + 0.6 * (high - low) else "white"
                axes.text(column + 0.5, row + 0.5, f"{value:.0f}", ha="center", va="center", size=7.5, color=colour)
        axes.set_xticks(np.arange(len(columns)) + 0.5, _labels(columns), size=7.5)
        axes.set_yticks(np.arange(len(rows)) + 0.5, _labels(rows), size=7.5)
        axes.set(title=_label(title), xlabel=_label(across), ylabel=_label(down), ylim=(len(rows), 0))
        axes.grid(False)
    figure.colorbar(mesh, ax=figure.axes, label="rank-1 (%)", aspect=30, pad=0.02)
    return figure


@_svg
def tsne(embeddings: np.ndarray, people: Sequence[str]) -> Figure:
    """(N, D) embeddings, N >= 4, and whose each is."""
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(people) - 1) / 3)
    points = TSNE(perplexity=perplexity, init="random", max_iter=500, random_state=0).fit_transform(embeddings)
    axes = (figure := Figure((SIZE[0], 4.2))).subplots()
    names, owners = np.unique(people, return_inverse=True)
    for number in range(len(names)):
        look: dict = {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number // len(COLOURS) % len(MARKERS)]}
        axes.plot(*points[owners == number].T, linestyle="", alpha=0.8, markeredgewidth=0, markersize=5, **look)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#d5dae1")
    if len(names) <= 24:
        _legend(figure, axes.lines, [_label(name, 16) for name in names], 5)
    return figure


@_svg
def bars(groups: Sequence[str], series: Mapping[str, Sequence[Values]], measure: str, chance: float) -> Figure:
    """Each series has, for each group, a value per seed. A bar is their mean, and a dot is one."""
    axes = (figure := Figure((min(max(0.32 * len(groups) * len(series) + 2, SIZE[0]), WIDE), SIZE[1]))).subplots()
    width, handles = 0.76 / len(series), []
    for number, cells in enumerate(series.values()):
        places = np.arange(len(groups)) + (number - (len(series) - 1) / 2) * width
        means = [float(np.mean(seeds)) if len(seeds) else np.nan for seeds in cells]
        handles.append(axes.bar(places, means, 0.92 * width, color=COLOURS[number % len(COLOURS)], alpha=0.85))
        for place, seeds in zip(places, cells, strict=True):
            if len(seeds) > 1:
                spots = place + np.linspace(-0.25, 0.25, len(seeds)) * width
                axes.plot(spots, seeds, "o", color="white", markeredgecolor="black", markeredgewidth=0.7)
        if len(groups) * len(series) <= 30:
            for place, mean, seeds in zip(places, means, cells, strict=True):
                if len(seeds):
                    axes.annotate(f"{mean:.0f}", (place, max(seeds)), (0, 4), textcoords="offset points", ha="center")
    axes.margins(y=0.1)
    axes.set_xticks(range(len(groups)), _labels(groups, 24))
    axes.set(ylabel=measure, ylim=(0, None), xlim=(-0.6, len(groups) - 0.4))
    axes.xaxis.grid(False)
    named = {name: handle for name, handle in zip(series, handles, strict=True) if name}
    _legend(figure, [*named.values(), axes.axhline(chance, color=GREY, linestyle=":")], [*named, "chance"], 3)
    return figure


@_svg
def lines(
    steps: Sequence[str], panels: Sequence[Mapping[str, Mapping[str, np.ndarray]]], across: str, measure: str
) -> Figure:
    """`panels` has a row of titled panels each. A panel's series are (2, steps): a mean, and a deviation to shade."""
    figure = Figure((min(4.6 * len(panels[0]), WIDE), 2.5 * len(panels) + 0.9))
    grid = figure.subplots(len(panels), len(panels[0]), squeeze=False, sharex=True, sharey="row")
    try:
        places = [float(step) for step in steps]
    except ValueError:
        places = list(range(len(steps)))
    for row, own in zip(grid, panels, strict=True):
        for axes, (title, series) in zip(row, own.items(), strict=True):
            for number, (mean, deviation) in enumerate(series.values()):
                [line] = axes.plot(places, mean, **_line(number))
                axes.fill_between(places, mean - deviation, mean + deviation, color=line.get_color(), alpha=0.12, lw=0)
            axes.set_title(_label(title))
            axes.set_xticks(places, _labels(steps))
        row[0].set(ylabel=measure, ylim=(0, 1.08 * row[0].get_ylim()[1]))
    for axes in grid[-1]:
        axes.set_xlabel(_label(across))
    if any(series):
        _legend(figure, axes.lines, list(series), 5)
    return figure


@_svg
def scatter(series: Mapping[str, Mapping[str, tuple[float, float]]], across: str, measure: str) -> Figure:
    """Each series has named points."""
    axes = (figure := Figure(SIZE)).subplots()
    for number, points in enumerate(series.values()):
        axes.plot(*np.array(list(points.values())).T, **_line(number), linestyle="", markersize=7)
        for name, point in points.items():
            axes.annotate(_label(name, 24), point, (0, 7), textcoords="offset points", ha="center", size=8)
    axes.set(xlabel=across, ylabel=measure)
    axes.margins(0.15)
    if any(series):
        _legend(figure, axes.lines, list(series), 3)
    return figure


@_svg
def images(panels: Mapping[str, np.ndarray], across: str, down: str) -> Figure:
    """Each is (H, W, 3), from 0 to 1."""
    figure = Figure((WIDE, 3.1))
    widths = [image.shape[1] for image in panels.values()]
    row: Sequence[Axes] = figure.subplots(1, len(panels), sharey=True, width_ratios=widths)
    for axes, (title, image) in zip(row, panels.items(), strict=True):
        axes.imshow(image, interpolation="nearest", aspect="auto")
        axes.set(title=title, xlabel=across)
        axes.grid(False)
    row[0].set_ylabel(down)
    return figure


def _line(number: int) -> dict:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def _legend(figure: Figure, handles: Sequence, labels: Sequence[str], columns: int) -> None:
    labels = _labels(labels)
    fitting = int(figure.get_figwidth() / (0.075 * max(map(len, labels)) + 0.5))
    legend = figure.legend(
        handles, ["-"] * len(labels), loc="outside lower center", ncols=max(min(columns, fitting), 1)
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):  # given outright, `_ann` might be dropped
        text.set_text(label)


def _labels(texts: Sequence[str], most: int = MAX_LABEL) -> list[str]:
    return [_label(text, most) for text in texts]


def _label(text: str, most: int = MAX_LABEL) -> str:
    return printable(text if len(text) <= most else text[: most - 1] + "…")
