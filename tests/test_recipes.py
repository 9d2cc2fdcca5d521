from dataclasses import asdict, replace
from importlib.resources import files
from pathlib import Path

import pytest
import yaml

from gaitmodels.encoders import networks
from gaitmodels.encoders.networks import MODELS, make_network
from gaitmodels.encoders.spec import EncoderSpec
from gaitmodels.errors import CallError
from gaitmodels.training.cookbook import load_recipe, names
from gaitmodels.training.recipe import Recipe
from tests.cast import gaitpipe


@pytest.mark.filterwarnings("ignore:Initializing zero-element")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("schedule: {step: 3}", "Did you mean 'steps'"),
        ("encoder: {options: {widht: 3}}", "Did you mean 'width'"),
        ("encoder: {options: {width: 0}}", "width"),
        ("encoder: {options: {width: 1e6}}", "width is above the limit"),
        ("encoder: {model: other}", "Choose from: strider, gaitpt"),
        ("encoder: {model: gaitpt, options: {stages: [5]}}", "some of 1, 2, 3 and 4"),
        ("encoder: {model: gaitpt, options: {stages: 4}}", "must be a list"),
        ("encoder: {model: gaitpt, options: {embedding: 0}}", "size of 0"),
        ("encoder: {model: vit, options: {upsampling: cubic}}", "Choose from: bicubic"),
        ("encoder: {cleaning: {repair_swaps: 2}}", "repair_swaps must be true or false"),
        ("encoder: 3", "section of keys"),
        ("schedule: {steps: -1}", "not negative"),
        ("schedule: {steps: 10.000}", "whole number"),
        (f"schedule: {{minutes: {10**400}}}", "must be a number"),
        ("batch: {people: 1}", "2 or more"),
        ("batch: {walks: 1}", "two clips"),
        ("batch: {simulated: 100000}", "the limit"),
        ("when: {gaitp: {}}", "Did you mean 'gaitpt'"),
        ("when: {cuda: {schedule: {minute: 3}}}", "Did you mean 'minutes'"),
        ("extend: default", "Did you mean 'extends'"),
        ("extends:", "name or file"),
        ("extends: r.yaml", "extends itself"),
        ("extends: nothing", "neither a file nor one of: default"),
        ("seed: [", "not valid YAML"),
        ("seed: 1\nseed: 2", "twice"),
        ("when: &a {cpu: {when: *a}}", "aliases"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("", "section of keys"),
    ],
)
def test_a_wrong_recipe_is_explained_before_any_work(text, message):
    Path("r.yaml").write_text(text)
    assert message in gaitpipe("train", "--recipe", "r.yaml", status=2).stderr
    assert not Path("runs").exists()


def test_a_network_past_the_limit_is_not_built(monkeypatch):
    monkeypatch.setattr(networks, "MAX_WEIGHTS", 10**6)
    with pytest.raises(CallError, match="limit of 1,000,000 weights"):
        make_network(EncoderSpec("gaitpt", {"depth": 8000}))
    assert make_network(EncoderSpec("gaitpt", {"width": 8, "depth": 1})).embedding == 256


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_as_windows_saves_it(encoding):
    Path("r.yaml").write_text("# café\nseed: 4\n", encoding, newline="\r\n")
    assert load_recipe("r.yaml") == replace(Recipe(), seed=4)


def test_whole_numbers_as_people_type_them():
    Path("r.yaml").write_text("seed: '12'\nschedule: {steps: 2e4}")
    assert (load_recipe("r.yaml").seed, load_recipe("r.yaml").schedule.steps) == (12, 20_000)


def test_the_default_recipe_lists_every_default():
    values = yaml.safe_load((files("gaitmodels.configs") / "default.yaml").read_text())
    del values["when"]
    assert values == yaml.safe_load(yaml.safe_dump(asdict(Recipe())))


def test_later_sections_and_files_win():
    Path("own").mkdir()
    Path("own/base.yaml").write_text("extends: default\nseed: 3\nwhen: {vit: {seed: 4, when: {cuda: {seed: 5}}}}")
    Path("own/r.yaml").write_text("extends: base.yaml\nbatch: {people: 3}")
    assert [load_recipe("own/r.yaml", *case).seed for case in ((), ("vit",), ("vit", "cuda"))] == [3, 4, 5]
    assert load_recipe("own/r.yaml").init == "shipped" and load_recipe("own/r.yaml", "vit").init == ""
    assert load_recipe("own/r.yaml", None, "cuda").batch.people == 3


@pytest.mark.parametrize("name", [name for name in names() if name.startswith("gait")])
def test_paper_recipes_use_neither_our_cleaning_nor_simulated_people(name):
    recipe = load_recipe(name)
    steps = {key for key, value in asdict(recipe.encoder.cleaning).items() if value}
    assert steps == {"fps", "min_seconds", "divide_by"} and recipe.schedule.epochs
    assert not (recipe.batch.simulated or recipe.encoder.features or recipe.trial.whiten or recipe.init)


def test_text_and_code_recipes_build_different_networks():
    for model in ("vit", "cait", "t2t", "crossformer"):
        text, code = (make_network(load_recipe(f"gait-vit-{kind}-fvg", model).encoder) for kind in ("text", "code"))
        assert sum(p.numel() for p in text.parameters()) < sum(p.numel() for p in code.parameters())
    assert all(model in gaitpipe("train", "--help").stdout for model in MODELS)


@pytest.mark.parametrize("text", ["schedule: {minutes: 1:30}", "seed: 2024-13-45"])
def test_numbers_that_yaml_would_read_strangely_are_not_misread(text):
    Path("ten.yaml").write_text("seed: 010")
    assert load_recipe("ten.yaml").seed == 10
    Path("mine.yaml").write_text(text)
    with pytest.raises(CallError, match=r"mine\.yaml"):
        load_recipe("mine.yaml")
