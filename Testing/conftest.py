import os
from pathlib import Path

from hypothesis import HealthCheck, settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # processes that each take every core slow each other tenfold

# Commands and the worker run in processes of their own, where a filter must name each module.
_ENGINE = Path(__file__).parents[1] / "EMASAMSegment" / "emasam"
os.environ["PYTHONWARNINGS"] = ",".join(
    f"error::{category}:emasam.{folder}.{file.stem}".removesuffix(".__init__")
    for folder in ("cli", "worker", "parallel")
    for file in (_ENGINE / folder).glob("*.py")
    for category in ("DeprecationWarning", "FutureWarning")
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
