"""Where to put a camera, how much to enrol, and whether a walk's form matters.

    python -m tools.bench_drawn

The first run draws and extracts 528 clips, which takes about ten minutes. docs/model-card.md describes the cases.
"""

from collections.abc import Iterator

import click
import numpy as np

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.simulate.clips import Simulation
from pipeline.cli.output import table
from pipeline.embed import Embedder
from tools import drawn, models
from tools.cases import Walks, answers, percent, simulated

POSE = "blazepose"
Rows = Iterator[tuple[str, ...]]


def places(embedder: Embedder) -> Rows:
    yield (
        "enrolled",
        "identified",
        "usable",
        "rank-1, known clothes",
        "named",
        "rank-1, new clothes",
        "named",
        "misnamed",
    )
    cases = {place: drawn.case(place, POSE, embedder) for place in drawn.PLACES}
    for enrolled, identified in (*((place, place) for place in cases), ("side", "door")):
        probes = cases[identified][1]
        given = answers(cases[enrolled][0], probes, embedder.bundle.calibration.for_pose(POSE))
        right = given.right(probes.people)
        figures = (
            percent(own[new::2], probes.people[new::2]) for new in (0, 1) for own in (right, right & given.named)
        )
        yield enrolled, identified, f"{given.tried.mean():.0%}", *figures, str((given.named & ~right).sum())


def forms(embedder: Embedder) -> Rows:
    yield "form", "same first candidate", "where the first form is named", "rank-1"
    gallery, people = drawn.case("side", POSE, embedder)[0], np.arange(drawn.PEOPLE)
    walks = [Walks.read(files, people, embedder) for files in zip(*drawn.in_forms(POSE), strict=True)]
    usual, *_ = every = [answers(gallery, own, embedder.bundle.calibration.for_pose(POSE)) for own in walks]
    for form, given in zip(drawn.FORMS, every, strict=True):
        counted = (same := given.right(usual.first), same[usual.named], given.right(people))
        yield form, *(f"{own.sum()} of {len(own)}" for own in counted)


def amounts(embedder: Embedder) -> Rows:
    """Simulated people, 20 to a gallery, in walks of 2.5 seconds. They are identified on another day."""
    yield "days", "seconds", "rank-1", "named"
    cameras = list(simulated(30, 20, 0, embedder, Simulation(days=5, passes=4)))
    day, walk = np.divmod(np.arange(20 * 20) % 20, 4)
    people = np.concatenate([walks.people[day == 4] for walks in cameras])
    for days, passes in ((1, 1), (1, 4), (2, 1), (2, 2), (2, 4), (4, 1), (4, 4)):
        enrolled, calibration = (day < days) & (walk < passes), embedder.bundle.calibration
        given = [answers(walks[enrolled], walks[day == 4], calibration) for walks in cameras]
        right = np.concatenate([np.where(own.tried, own.first, -1) for own in given]) == people
        named = right & np.concatenate([own.named for own in given])
        yield str(days), f"{2.5 * days * passes:g}", percent(right, people), percent(named, people)


@click.command(help=__doc__)
@click.option("--encoder", default="shipped", show_default=True)
def main(encoder: str) -> None:
    models.prepare()
    embedder = Embedder(Bundle.load(encoder))
    for measure in (places, forms, amounts):
        click.echo(table(list(measure(embedder))) + "\n")


if __name__ == "__main__":
    main()
