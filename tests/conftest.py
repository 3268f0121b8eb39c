import os
import tempfile
from pathlib import Path

import pytest

os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ.setdefault("NPROC", "1")  # XLA's thread pool only slows models this small
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Compiling is most of the suite's time, so all its processes share one cache, made for this run.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory()
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", _cache.name)
    os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(2**30)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.3"


def pytest_unconfigure():
    if "PYTEST_XDIST_WORKER" not in os.environ:
        _cache.cleanup()


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's data sets, which the project does not ship."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def run_config(tmp_path_factory):
    """`run_config("e10:smoke", "--config.seeds=1")` launches in this process, on a shared store."""
    from mono_jax.launcher import launch
    from mono_jax.settings import load_config

    workdir, runs = tmp_path_factory.mktemp("runs"), {}

    def run(*arguments):
        if arguments not in runs:
            name, config = load_config(arguments[0], arguments[1:])
            folder = workdir / (f"{name}-{len(runs)}" if arguments[1:] else name)
            runs[arguments] = launch(config, folder, workers=0)
        return runs[arguments]

    return run
