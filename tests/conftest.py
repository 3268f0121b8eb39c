import os
from pathlib import Path

import pytest

os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ.setdefault("NPROC", "1")  # XLA's thread pool only slows models this small
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's data sets, which the project does not ship."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data sets in ../shared/data")
    return folder
