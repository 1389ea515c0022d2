"""Agents against a real MLflow server, whose own log counts the downloads."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request

import psutil
import pytest
from helpers import free_port, wait_until
from published import bundle, publish

import sparring
from sparring.core.errors import SparringError
from sparring.infra.services.processes import stop
from sparring.infra.store.opening import open_store
from sparring.registry import cache, follower, stage_commands
from sparring.registry.lineage import Lineage
from sparring.registry.models import Registry


@contextlib.contextmanager
def mlflow_process(arguments, health, log):
    def answers():
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(OSError), urllib.request.urlopen(health, timeout=2):
            return True

    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": path}
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, "-m", "mlflow", *map(str, arguments)],
            env=os.environ | settings,
            cwd=log.parent,
            stdout=file,
            stderr=file,
        )
    try:
        wait_until(answers)
        yield psutil.Process(process.pid)
    finally:
        if process.poll() is None:
            stop([psutil.Process(process.pid)], 0)
        process.wait()


class Server:
    def __init__(self, folder, address, process):
        self.folder, self.address, self.process = folder, address, process

    def downloads(self):
        lines = (self.folder / "log").read_text().splitlines()
        return [
            int(line.partition("/versions/")[2][:6])
            for line in lines
            if '"GET ' in line and "/weights.safetensors HTTP" in line
        ]

    def family(self):
        return [self.process, *self.process.children(recursive=True)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    address = f"http://127.0.0.1:{port}"
    arguments = ["server", "--port", port, "--workers", 1, "--backend-store-uri", "sqlite:///db"]
    with mlflow_process(arguments, f"{address}/health", folder / "log") as process:
        yield Server(folder, address, process)


@pytest.fixture
def model(server, monkeypatch, request):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.address)
    return Lineage(Registry(), open_store(), request.node.name[5:30])


def test_late_agent_makes_one_download_and_follows_a_rollback(server, model, home, monkeypatch):
    for number in range(1, 22):
        publish(model, number)
    before = len(server.downloads())
    agent = sparring.load(f"{model.model}@staging")
    assert [agent.refresh() for _ in range(5)] == [False] * 5
    assert (agent.version, server.downloads()[before:]) == (21, [21])

    policy = agent.policy("r:K")
    publish(model, 22), publish(model, 23)
    assert agent.policy("r:K") == policy
    assert (agent.refresh(), agent.version, server.downloads()[before:]) == (True, 23, [21, 23])
    stage_commands.rollback(model.model, 21, "")
    assert (agent.refresh(), agent.policy("r:K")) == (True, policy)
    assert server.downloads()[before:] == [21, 23]

    for number in range(1, 13):
        sparring.load(f"{model.model}@{number}")
    assert len(list((home / "cache").iterdir())) == cache.MOST_BUNDLES
    freed = stage_commands.collect(model.model, 1, dry_run=False)
    assert len(freed["models"][model.model]["removed"]) == 18
    assert len(list(server.folder.rglob("weights.safetensors"))) == 5


def test_hash_is_checked_in_the_cache_and_on_the_server(server, model, home):
    version = publish(model, 1)
    policy = sparring.load(f"{model.model}@1").policy(":Q")
    other = bundle(9).files["weights.safetensors"]
    (home / "cache" / version.origin.sha256 / "weights.safetensors").write_bytes(other)
    assert sparring.load(f"{model.model}@1").policy(":Q") == policy
    source = publish(model, 2).source.removeprefix("mlflow-artifacts:/")
    (server.folder / "mlartifacts" / source / "weights.safetensors").write_bytes(other)
    with pytest.raises(SparringError, match="does not match its hash"):
        sparring.load(f"{model.model}@2")


def test_version_is_a_standard_model_that_loads_and_serves(server, model, tmp_path):
    import mlflow

    publish(model, 1)
    stage_commands.promote(f"{model.model}@1", "")
    uri, positions = f"models:/{model.model}@production", ["r:K", ":J"]
    expected = list(map(sparring.load(model.model).policy, positions))
    loaded = mlflow.pyfunc.load_model(uri)
    assert loaded.metadata.signature.inputs.input_names() == ["position"]
    for given in ({"position": positions}, [{"position": each} for each in positions]):
        answers = loaded.predict(given)
        assert list(answers["policy"]) == expected
        assert all(map(dict.__contains__, expected, answers["action"]))

    def post(position):
        body = json.dumps({"dataframe_records": [{"position": position}]}).encode()
        request = urllib.request.Request(f"{address}/invocations", body)
        request.add_header("Content-Type", "application/json")
        return json.load(urllib.request.urlopen(request))

    address = f"http://127.0.0.1:{(port := free_port())}"
    arguments = ["models", "serve", "-m", uri, "-p", port, "--env-manager", "local"]
    with mlflow_process(arguments, f"{address}/ping", tmp_path / "log"):
        assert post("r:K")["predictions"][0]["policy"] == pytest.approx(expected[0])
        with pytest.raises(urllib.error.HTTPError, match="400") as refusal:
            post("rr:K")
        assert b"is not a position" in refusal.value.read()


def test_agent_plays_on_while_the_registry_hangs_and_once_it_is_gone(
    server, model, caplog, monkeypatch
):
    publish(model, 1)
    agent = sparring.load(f"{model.model}@staging")
    publish(model, 2)
    with monkeypatch.context() as patch:
        patch.setattr(follower, "LOOKUP_SECONDS", 0.5)
        for process in server.family():
            process.send_signal(signal.SIGSTOP)
        assert (agent.refresh(), agent.refresh(), agent.version) == (False, False, 1)
    assert "did not answer" in caplog.text
    for process in server.family():
        process.send_signal(signal.SIGCONT)
    wait_until(agent.refresh)

    stop(server.family(), 0)
    assert (agent.refresh(), agent.version, agent.act("r:K") in "fc") == (False, 2, True)
    assert f"Keeping {model.model}@2" in caplog.text
