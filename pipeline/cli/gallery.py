from pathlib import Path

import click

from pipeline.cli import options
from pipeline.cli.output import count, people_table, show, show_json, table, tell


@click.group()
def gallery() -> None:
    """List, check, rename, forget or reindex the enrolled people.

    \b
      gaitpipe gallery list
    """


@gallery.command("list")
@options.gallery
@options.as_json
def list_people(gallery: Path, as_json: bool) -> None:
    """Show who is enrolled, and from how much walking.

    \b
      gaitpipe gallery list
    """
    from pipeline.gallery import Gallery

    people, (pose, encoder) = Gallery(gallery).people(), Gallery(gallery).setup()
    tell(f"{gallery}: {count(len(people), 'person')}, {pose} poses, {encoder.name} encoder.")
    if as_json:
        for person in people:
            show_json(person)
    elif people:
        show(people_table(people))


@gallery.command()
@options.gallery
@options.false_match_rate
@options.as_json
def check(gallery: Path, false_match_rate: float, as_json: bool) -> None:
    """Score the gallery, and show whom it confuses.

    Each clip's walks are identified as if that clip had not been enrolled for their person.

    \b
      gaitpipe gallery check
    """
    from pipeline import review

    standings = review.check(gallery, false_match_rate)
    rows: list[tuple[str, ...]] = [("name", "walks", "scored", "first", "named", "misnamed", "confused with")]
    for one in standings:
        if as_json:
            show_json(one)
        counts = (one.walks, one.scored, one.first, one.named, one.misnamed)
        others = ", ".join(f"{other.name} ({other.walks})" for other in one.confused_with)
        rows.append((one.name, *map(str, counts), others or "-"))
    if not as_json:
        show(table(rows))
    tell(review.summary(standings))


@gallery.command()
@click.argument("old")
@click.argument("new")
@options.gallery
def rename(old: str, new: str, gallery: Path) -> None:
    """Change a person's name.

    \b
      gaitpipe gallery rename ann anne
    """
    from pipeline.gallery import Gallery

    Gallery(gallery).rename(old, new)
    tell(f"Renamed {old} to {new}.")


@gallery.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.option("--purge", is_flag=True, help="Also delete the skeleton files of the clips that they were enrolled from.")
@options.gallery
def forget(name: str, yes: bool, purge: bool, gallery: Path) -> None:
    """Remove every trace of a person from the gallery.

    It lists the other files that hold their walks or name. Videos are never deleted.

    \b
      gaitpipe gallery forget ann --yes --purge
    """
    from gaitmodels.files import sweep
    from pipeline import traces
    from pipeline.gallery import Gallery

    store = Gallery(gallery)
    files, runs = traces.files_of(store, name), traces.runs_with(store, name)
    if not yes:
        if purge and files:
            tell("\n".join(["These files will be deleted, with anyone else's tracks in them:", *map(str, files)]))
        click.confirm(f"Forget {name}? This cannot be undone.", abort=True, err=True)
    for folder in {folder for file in (gallery, *files) for folder in file.parents}:
        sweep(folder)
    if purge:  # first, because the gallery is the only record of where they are
        traces.delete(files, name)
    store.forget(name)
    tell(f"Forgot {name}.")
    if files:
        tell("Deleted these files:" if purge else "These files still hold their walks:")
        show("\n".join(map(str, files)))
    if runs:
        tell(f"They took part in {', '.join(map(str, runs))}. Delete such a run, and reindex a gallery that uses it.")
    if others := traces.mentions(name):
        tell(f"Their name is still on or in {', '.join(map(str, others))}. Delete what is theirs.")


@gallery.command()
@click.option("--encoder", metavar="RUN", default="shipped", show_default=True, help="A folder from `train`.")
@options.gallery
def reindex(encoder: str, gallery: Path) -> None:
    """Move the gallery to another encoder. It needs no video.

    \b
      gaitpipe gallery reindex --encoder runs/strider-1
    """
    from gaitmodels.encoders.bundle import Bundle
    from pipeline.gallery import Gallery

    for name, walks in Gallery(gallery).reindex(Bundle.load(encoder)).items():
        tell(f"{name}: this encoder cannot use {count(walks, 'walk')}; the skeletons are kept.")
    tell(f"{gallery} now uses the {encoder} encoder.")
