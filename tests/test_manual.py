"""The manual's examples run, its links lead somewhere, and its references leave nothing out."""

import re
import shlex
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest
from cyclopts import App
from pydantic import BaseModel

import bandrig
from bandrig.acquire.rig import file as rig_file
from bandrig.acquire.rig.spec import RigSpec
from bandrig.acquire.store import records
from bandrig.cli.main import COMMANDS
from support import run

ROOT = Path(__file__).parents[1]
RECORDS = records.Session | records.LoggedShot | records.BandResult | records.ReferenceSet
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    found = re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)
    assert found
    return found


def commands(text):
    lines = re.findall(r"^ *(?:\$ |uv run )?bandrig (.*)", text.replace("\\\n", " "), re.MULTILINE)
    return [words for line in lines if (words := shlex.split(line.partition(" #")[0]))]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_cameras(monkeypatch):
    """The examples' rigs as they are, but with fewer pixels."""
    parse = rig_file.parse_rig

    def parse_smaller(settings, *source):
        return parse(rig_file.merged(settings, {"camera": {"width": 208, "height": 104}}), *source)

    monkeypatch.setattr(rig_file, "parse_rig", parse_smaller)


def test_the_operators_day(small_cameras):
    for words in commands("".join(blocks("operator.md", "sh"))):
        run(*words)
    with bandrig.open_cube("vase-1.ome.tif") as cube:
        assert cube.pixel_size_um == 14 and cube.verdict == "pass"


def test_the_ci_users_tests(tmp_path):
    names = {}
    exec(blocks("ci.md", "python")[0], names)
    tests = [test for name, test in names.items() if name.startswith("test_")]
    assert len(tests) == 3
    for test in tests:
        test(*[tmp_path] * test.__code__.co_argcount)


@pytest.mark.parametrize(("name", "made"), [("python.md", "vase.ome.tif"), ("cube-file.md", "example.h5")])
def test_python_examples(name, made, small_cameras):
    exec(blocks(name, "python")[0], {})
    assert Path(made).exists()


def test_the_example_rig_file_captures():
    Path("rig.yaml").write_text(blocks("rig-file.md", "yaml")[0], encoding="utf-8")
    assert bandrig.capture("rig.yaml").verdict == "pass"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_commands_parse_and_links_lead_somewhere(path):
    text = path.read_text(encoding="utf-8")
    names = [name for group in COMMANDS.values() for name in group]
    code = re.findall(r"^```.*?^```|^ {4}[^\n]*", text, re.MULTILINE | re.DOTALL)
    for words in commands("\n".join(code)):
        # A synopsis has brackets, and is not to be typed.
        if words[0] in names and "[" not in "".join(words):
            app = App()
            app.command(import_module(f"bandrig.cli.{words[0]}").command, name=words[0])
            app.parse_args(words, exit_on_error=False, print_error=False)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def keys(annotation):
    """The field names of a settings model, and of all the models within it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {key for name, field in annotation.model_fields.items() for key in (name, *keys(field.annotation))}
    return {key for inner in get_args(annotation) for key in keys(inner)}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rig-file.md", keys(RigSpec)),
        (
            "cube-file.md",
            keys(RECORDS) - keys(records.WhitePatch),
        ),
        ("python.md", set(bandrig.__all__)),
        ("commands.md", {name for group in COMMANDS.values() for name in group}),
    ],
)
def test_a_reference_page_leaves_nothing_out(name, expected):
    assert expected - set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page(name))))) == set()
