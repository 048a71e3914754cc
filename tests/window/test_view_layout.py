"""The analysis window on small screens."""

from dataclasses import replace

from view_support import stripes

from bandrig.window.view import pictures


def test_the_window_fits_a_small_screen_with_all_that_it_can_show(user):
    user.open(replace(stripes(), names=[f"a band with a very long name {n}" for n in range(6)], simulated=("camera",)))
    user.lasso(1)
    user.keep("long " * 19)
    for _ in range(2):
        user.view.scores.add_plot.trigger()
    user.press("r")
    user.press("2")
    user.view.banner.error("A long message. " * 20)
    least = user.view.minimumSizeHint()
    assert least.width() <= 1350 and least.height() <= 660 and user.view.toolbar.sizeHint().width() <= 1350


def test_the_window_fits_1920_by_1080_at_a_scale_of_two(user, path):
    user.lasso(1)
    user.press("r")
    for _ in range(2):
        user.view.scores.add_plot.trigger()
    user.view.image.choose(pictures.FALSE_COLOUR)
    user.wait()
    least = user.view.minimumSizeHint()
    assert least.width() <= 944 and least.height() <= 490, least
    assert user.view.toolbar.sizeHint().width() <= 944


def test_a_key_goes_on_in_further_lines_and_does_not_widen_the_window(user, path):
    key = user.view.image.key
    one_line, width = key.height(), user.view.minimumSizeHint().width()
    key.describe(pictures.Legend("", swatches=tuple((f"a pigment with a long name {n}", "#ff0000") for n in range(9))))
    assert key.height() > 2 * one_line and user.view.minimumSizeHint().width() == width
