import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bandrig.analysis.rendering.scales import percentiles
from bandrig.report.drawing import Stroke, Words
from bandrig.report.page import Page
from bandrig.report.pictures import image_png
from bandrig.report.plots import Plot

NUMBERS = st.floats(-1e30, 1e30) | st.just(np.nan)


@pytest.mark.parametrize(
    ("values", "log"), [([-3.0, 0.5, 7.0], False), ([2e-7, 5e-7, 9e-7], False), ([1, 30, 5e3], True)]
)
def test_data_lies_where_the_ticks_say(values, log):
    plot = Plot("", "")
    plot.y.log, plot.x.ticks = log, {}
    colour = plot.line([0, 1, 2], values)
    marks = plot.drawing().marks
    ticks = np.array(
        [(float(m.text.replace("−", "-").replace(",", "")), m.y) for m in marks if isinstance(m, Words) and m.text]
    )
    (line,) = (mark for mark in marks if isinstance(mark, Stroke) and mark.colour == colour)
    warp = np.log10 if log else np.asarray
    assert len(ticks) >= 3 and ticks[0, 1] > ticks[-1, 1]
    assert np.polyval(np.polyfit(warp(ticks[:, 0]), ticks[:, 1], 1), warp(values)) == pytest.approx(line.points[:, 1])


@given(st.lists(st.tuples(NUMBERS, NUMBERS), max_size=4), st.text(max_size=6), st.booleans())
def test_any_data_and_any_name_give_a_well_formed_picture(points, name, log):
    plot = Plot(name, "</text><script>")
    plot.y.log = log
    plot.line(*np.reshape(points, (-1, 2)).T, name, marker="dot")
    plot.rule(y=1)
    root = ElementTree.fromstring(plot.drawing().svg())
    assert {each.tag.partition("}")[2] for each in root.iter()} <= {"svg", "clipPath", "rect", "path", "text"}
    assert "nan" not in "".join(each.get("d", "") for each in root.iter())


def test_a_page_sets_commands_as_code_and_gives_pictures_a_true_scale_bar(tmp_path):
    page = Page("Title")
    page.notice("Run `bandrig info <b>` now.")
    page.pictures({"A band": image_png(np.zeros((4, 4), np.uint8))}, 300, field_um=8000)
    page.save(tmp_path / "a.html")
    html = (tmp_path / "a.html").read_text()
    assert "<code>bandrig info &lt;b&gt;</code>" in html and "`" not in html
    assert 'style="width: 25.0%"></span>2 mm' in html


@pytest.mark.parametrize(("line", "slow"), [("pca a.npy -o p", "matplotlib scipy"), ("info a.npy", "pydantic yaml")])
def test_a_command_does_without_slow_imports(tmp_path, line, slow):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random((4, 30, 30)))
    code = f"import sys, bandrig.cli.main as m; sys.exit(m.main() or sys.modules.keys() & {slow.split()} or 0)"
    done = subprocess.run([sys.executable, "-c", code, *line.split()], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=1, max_size=30), st.floats(0, 100))
def test_percentiles_are_numpys(values, percent):
    expected = np.percentile(values, [0, percent, 100])
    assert percentiles(np.array(values, np.float32), [0, percent, 100]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (5, 7, 3), (4, 3, 4)])
def test_pillow_reads_our_pngs(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[::-1]
    Image.open(io.BytesIO(image_png(image))).verify()
    assert (np.asarray(Image.open(io.BytesIO(image_png(image)))) == image).all()
