import gc
import os
import signal

from hypothesis import settings

from bandrig.window.start import qt_problem

# A background job inherits an ignored Ctrl-C, and would hand that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# The workers inherit this. They already fill the cores, so idle BLAS threads would only spin in their way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Otherwise glibc hands each large array back to the system, and has its pages cleared again for the next.
os.environ.setdefault("MALLOC_TOP_PAD_", str(1 << 25))
# Python would search the libraries for garbage over and over, which is a fifth of the time that they take to load.
gc.set_threshold(20_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_addoption(pluginmanager):
    # pytest-qt imports Qt as it starts, which ends the whole run where Qt's system libraries are missing.
    # So pyproject.toml blocks it, and it is loaded here only where it can work.
    if qt_problem() is None:
        pluginmanager.import_plugin("pytestqt.plugin")
