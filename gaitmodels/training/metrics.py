"""A run's metrics, as a table and as a plot."""

import io
import math

import numpy as np

COLUMNS = ("loss", "gradient_norm", "learning_rate", "validation_rank_1")
#: One step's values. NaN marks what was not measured.
Row = list[float]


def as_csv(rows: list[Row]) -> bytes:
    lines = [",".join(("step", *COLUMNS))]
    for step, row in enumerate(rows, 1):
        lines.append(",".join([str(step), *("" if math.isnan(value) else f"{value:.5g}" for value in row)]))
    return "\n".join([*lines, ""]).encode()


def as_png(rows: list[Row]) -> bytes:
    from matplotlib.figure import Figure

    steps = np.arange(1, len(rows) + 1)
    columns = {
        name: values for name, values in zip(COLUMNS, np.array(rows).T, strict=True) if np.isfinite(values).any()
    }
    figure = Figure((7, 2 * len(columns)), layout="constrained")
    for axes, (name, values) in zip(figure.subplots(len(columns), sharex=True), columns.items(), strict=True):
        known = np.isfinite(values)
        axes.plot(steps[known], values[known], "-" if known.all() else "o-", linewidth=1)
        axes.set_ylabel(name.replace("_", " "))
        axes.grid(alpha=0.3)
    axes.set_xlabel("step")
    figure.savefig(data := io.BytesIO(), format="png")
    return data.getvalue()
