import os

from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # processes that each take every core slow each other tenfold

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
