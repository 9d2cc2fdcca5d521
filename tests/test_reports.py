"""The pages, with their CSV and JSON, and the papers' figures."""

import base64
import csv
import io
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.evaluate import evaluate
from pipeline.studies import plots, published
from pipeline.studies.page import Number, Report, Row, Section, Table
from pipeline.studies.report import write_report
from pipeline.studio import layouts
from pipeline.studio.dataset import write_takes

NAMES = ['=1+1 "a"', "<img src=x onerror=y>", "_o'neil & $x^$", "+\u5f20\u4f1f;=2", "@{{ 7*7 }}", "-ann"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(path).read_text("utf-8"))
        self.text = " ".join(self.texts)
        sources = [dict(attributes)["src"] for tag, attributes in self.tags if tag == "img"]
        self.pictures = [base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in sources]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes))

    def handle_data(self, data):
        self.texts.append(data.strip())


def sheet(page):
    with Path(page).with_suffix(".csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def labels(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.fixture(scope="module")
def awkward(simulated, tmp_path_factory):
    """The evaluation of people with such names, each with a damaged file too, and its page."""
    folder = tmp_path_factory.mktemp("awkward")
    for person, name in zip(sorted(simulated.iterdir()), NAMES, strict=True):
        shutil.copytree(person, folder / "data" / name)
        (folder / "data" / name / "broken.npz").write_bytes(b"no")
    evaluation = evaluate(folder / "data")
    return evaluation, write_report(evaluation, folder / "report.html")


def test_names_stay_text_in_the_page_and_its_pictures(awkward):
    page = Page(awkward[1])
    assert all(f"{name}/broken" in page.texts for name in NAMES)
    assert not [name for _, attributes in page.tags for name, _ in attributes if name.startswith("on")]
    drawn = [label for picture in page.pictures for label in labels(picture)]
    assert all(any(label.startswith(name[:15]) for label in drawn) for name in NAMES)


def test_names_stay_text_in_the_csv_and_exact_in_the_json(awkward):
    walks = {row["row"] for row in sheet(awkward[1]) if row["table"] == "Walks left out"}
    assert {'\'=1+1 "a"/broken', "<img src=x onerror=y>/broken", "'-ann/broken", "'+\u5f20\u4f1f;'=2/broken"} < walks
    data = json.loads(awkward[1].with_suffix(".json").read_bytes())
    assert set(data["left_out"]) == {f"{name}/broken" for name in NAMES}


def test_the_page_is_self_contained_and_private(awkward):
    page = Page(awkward[1])
    addresses = [value for _, attributes in page.tags for name, value in attributes if name in ("src", "href")]
    assert len(page.pictures) == 3 and all(address.startswith(("data:", "#")) for address in addresses)
    assert "script" not in dict(page.tags) and "url(" not in page.text
    assert not any(re.search(rb'href="(?!#|data:)', picture) for picture in page.pictures)
    assert [file.stat().st_mode & 0o777 for file in awkward[1].parent.glob("report.*")] == [0o600] * 3


def test_all_three_files_hold_the_evaluations_figures(awkward):
    evaluation, path = awkward
    figure = evaluation.figures["rank_1"]
    [row] = [row for row in sheet(path) if (row["row"], row["column"]) == ("rank-1", "this encoder")]
    assert [float(row[key]) / 100 for key in ("value", "low", "high")] == pytest.approx(
        [figure.value, figure.low, figure.high]
    )
    data = json.loads(path.with_suffix(".json").read_bytes())
    assert data["simulated"] and data["evaluation"]["figures"]["rank_1"]["value"] == figure.value
    assert f"{100 * figure.value:.1f}" in Page(path).texts and "Simulated people." in Page(path).texts
    assert {row["origin"] for row in sheet(path)} == {"simulated"}


def test_only_a_papers_protocol_gets_its_figures(monkeypatch):
    monkeypatch.setattr(plots, "tsne", lambda *_: b"<svg/>")
    list(write_takes(Path("casia"), layouts.takes("casia-b", 4, 2), 1, video=False))
    path = write_report(evaluate("casia", protocol="casia-b-gaitpt"), Path("paper.html"))
    theirs = {(row["table"], row["row"], row["column"]): row for row in sheet(path) if row["origin"] == "published"}
    assert float(theirs["Rank-1 by condition", "GaitPT", "CL"]["value"]) == 75.8
    assert float(theirs["Rank-1 by the probe's view, BG", "GaitGraph", "180"]["value"]) == 69.2
    assert {"published", "The view matrix"} < set(Page(path).texts) and "do not compare" in Page(path).text
    plain = write_report(evaluate("casia", protocol="casia-b"), Path("plain.html"))
    assert "published" not in {row["origin"] for row in sheet(plain)}


@given(st.text(st.sampled_from("=+-@ \t\r\n\"';,a<\0\udc80"), max_size=8))
def test_no_text_becomes_a_formula_or_another_cell(text):
    table = Table(text, ["head"], [text, "number"], [Row([text], [text, Number(-1.5)])])
    data = Report("title", {}, [Section("section", [table])], simulated=False)._csv().decode("utf-8-sig")
    _, words, number = csv.reader(io.StringIO(data))
    assert len(words) == len(number) and number[4] == "-1.5"
    semicolons = [cell for row in csv.reader(io.StringIO(data), delimiter=";") for cell in row]
    assert not [cell for cell in words + semicolons if cell.strip().startswith(("=", "+", "-", "@"))]


def test_a_blank_cell_of_a_heat_map_has_no_number():
    svg = plots.heat_maps({"a\0\udc80": np.array([[71, np.nan], [np.nan, 93]])}, ["r", "s"], ["c", "d"], "y", "x")
    assert {"71", "93", "a??"} < set(labels(svg)) and "nan" not in labels(svg)


def test_published_rows_agree_with_their_own_means():
    """A slip in copying a number would show here."""
    entries = [own for key in ("gait-vit-3", "gait-vit-4") for own in published.tables()[key].entries]
    entries += [own for own in published.tables()["gaitpt-1"].entries if own.heads["model"] == "GaitPT"]
    assert len(entries) == 103
    for entry in entries:
        *parts, mean = (number.value for number in entry.figures.values())
        assert np.mean(parts) == pytest.approx(mean, abs=0.06), entry.heads


def test_published_rows_stand_in_the_papers(shared):
    for key, table in published.tables().items():
        text = (shared.parent / "papers" / f"{key.rpartition('-')[0]}.txt").read_text("utf-8")
        for entry in table.entries:
            row = r"\s+(?:NM |BG |CL )?".join(re.escape(number.published) for number in entry.figures.values())
            assert re.search(rf"\s{row}\s", text), entry.heads
