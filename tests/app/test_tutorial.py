"""Follow docs/tutorial.md as a reader would."""

import doctest
import re
import shlex
from pathlib import Path

from support import run

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_prints_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, ran = {}, []
    for language, text in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL):
        ran.append(language)
        if language == "yaml":
            Path("spots.yaml" if text.startswith("spots:") else "red.yaml").write_text(text, encoding="utf-8")
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(text, names, TUTORIAL.name, None, 0)
            assert doctest.DocTestRunner(verbose=False).run(session, clear_globs=False).failed == 0
            names = session.globs
        else:
            for command, *shown in map(str.splitlines, text.split("$ bandrig ")[1:]):
                printed = run(*shlex.split(command)).out
                for line in shown:
                    assert re.search(".*".join(map(re.escape, line.split("..."))), printed), printed
    assert set(ran) == {"console", "yaml", "pycon"}
    assert names["iou"]("classes/masks/3-bright-red.png") >= 0.9
