import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

import sparring.infra
from sparring.infra.defaults import collect_less

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
# By folder, the group of its tests. Two processes that need a kernel at once both compile it.
SHARED_KERNELS = {
    "poker": "poker",
    "judges": "poker",
    "learners": "poker",
    "routing": "routing",
    "boards": "boards",
    "envs": "envs",
    "own": "boards",
}
# Long groups start first, and short ones fill the end. The pipeline's must lead, since Prefect
# reads its server's address when it is first imported.
FIRST_GROUPS = ["pipeline", "test_unattended", "poker", "routing", "boards", "envs"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Tests must never reach services that the developer has configured for real work.
for name in list(os.environ):
    if name.startswith(
        ("AWS_", "PREFECT_", "MLFLOW_TRACKING", "MLFLOW_S3", "RAY_ADDRESS", "SPARRING_")
    ):
        del os.environ[name]
sparring.infra.set_defaults()
collect_less()


def group_of(item):
    if "services" in item.fixturenames:
        return "pipeline"
    return SHARED_KERNELS.get(item.path.parent.name, item.path.stem)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test of the pipeline is slow, as each of its runs starts new Ray workers, unless it is
    marked `smoke`. Each group of tests runs in one process."""
    for item in items:
        if "services" in item.fixturenames and not item.get_closest_marker("smoke"):
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    order = {group: place for place, group in enumerate(FIRST_GROUPS)}
    items.sort(key=lambda item: order.get(group_of(item), len(order)))


@pytest.fixture(scope="session", autouse=True)
def one_torch_thread():
    import torch

    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARRING_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def reference_path():
    def find(*parts):
        if not (path := REFERENCE.joinpath(*parts)).exists():
            pytest.skip(f"the outside reference data is not at {path}")
        return path

    return find


@pytest.fixture(scope="session")
def reference(reference_path):
    def read(name, folder="poker"):
        text = reference_path(folder, name).read_text()
        if name.endswith(".jsonl"):
            return [json.loads(line) for line in text.splitlines()]
        return json.loads(text)

    return read
