import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
SHOW_GRANTS = """
import sys
import sparring.infra, ray
from sparring.infra.store.opening import open_store
from sparring.recipes.files import load_recipe
from sparring.infra.workers.pool import training_pool
grant = lambda _: ray.get_runtime_context().get_assigned_resources()["GPU"]
recipe = load_recipe(sys.argv[1])
with training_pool(recipe, open_store(), None, lambda: None, overlaps=True) as pool:
    print(*pool.fetch([each.__ray_call__.remote(grant) for each in pool.workers + pool.judges]))
"""


def test_workers_on_one_host_share_a_logical_gpu():
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}', "PYTHONPATH": str(TESTS)}
    command = [sys.executable, "-P", "-c", SHOW_GRANTS, TESTS / "toy.toml"]
    printed = subprocess.check_output(command, env=environment, text=True)
    grants = list(map(float, printed.splitlines()[-1].split()))
    assert len(grants) > 1
    assert grants == pytest.approx([1 / len(grants)] * len(grants), abs=1e-3)
