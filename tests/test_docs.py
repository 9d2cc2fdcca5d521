"""The manual's examples run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

from gaitmodels.evaluation.protocols import by_name
from gaitmodels.training.cookbook import load_recipe
from pipeline.cli import main
from pipeline.pose.choice import choose
from pipeline.studies.design import StudyFile
from tests.cast import gaitpipe

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.fixture
def footage(videos, ann_clip):
    shutil.copytree(videos, "videos", ignore=shutil.ignore_patterns("2.mp4"))
    shutil.copy(ann_clip, "clip.mp4")


def commands(page):
    return [line for line in "".join(examples(page, "sh")).splitlines() if line.startswith("gaitpipe ")]


def test_the_everyday_commands_run(footage):
    extract, export, *others = commands("docs/usage.md")
    exports = [line for line in commands("docs/exchange.md") if "export" in line]
    for line in (extract, export, *exports, *commands("docs/recording.md"), *others):
        gaitpipe(*shlex.split(line)[1:])
    assert gaitpipe("gallery", "list").stdout.splitlines()[1].split()[:2] == ["ann", "2"]
    assert all(Path(name).exists() for name in ("named.mp4", "ann.txt", "ann.csv", "tree"))


def helps(command=main, words=()):
    yield words, gaitpipe(*words, "--help").stdout
    for name, own in getattr(command, "commands", {}).items():
        yield from helps(own, (*words, name))


def test_every_help_has_an_example():
    for words, text in helps():
        assert f"  {' '.join(('gaitpipe', *words))}" in text


def test_every_other_command_is_a_right_call():
    """Those need data sets, weights, cameras or hours. Their options are parsed, and the names in them looked up."""
    lines = [line for page in PAGES for line in commands(page)]
    lines += [line for page in PAGES for line in re.findall(r"\| `(gaitpipe [^`]* --[^`]*)`", page.read_text("utf-8"))]
    lines += [line for _, text in helps() for line in re.findall(r"^ +(gaitpipe \S+(?: \S+)*)", text, re.M)]
    assert len(lines) > 80
    for line in lines:
        command, words = main, shlex.split(re.sub(r"\$\w+", "1", line), comments=True)[1:]
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        given = command.make_context(line, words).params
        for key, look_up in (("recipe", load_recipe), ("protocol", by_name)):
            assert not given.get(key) or look_up(given[key])
        if command.name == "study":
            assert StudyFile.load(given["name"]) and all(map(choose, given["poses"]))


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings], page


def test_the_python(footage, capsys):
    for code in examples("docs/python.md", "python"):
        exec(code, {})
    assert commands("README.md")[:2] == [commands("docs/recording.md")[0], commands("docs/usage.md")[2]]  # run above
    assert capsys.readouterr().out.startswith("1 ann (Candidate(name='ann'")
