"""Process-wide defaults, such as no telemetry. A variable that the user has set wins."""

import atexit
import gc
import os

_DEFAULTS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # With MLflow's own values, one call to a server that is down hangs for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    # Under `uv run`, Ray would build its workers a new environment.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # At Ray's own niceness of 15, workers starve on a busy machine.
    "RAY_worker_niceness": "0",
}


def ray_address() -> str | None:
    """The cluster that the user has configured, if any."""
    address = os.environ.get("RAY_ADDRESS", "")
    return None if address in ("", "local") else address


def set_defaults() -> None:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    if ray_address() is None:
        # Despite its name, this keeps Ray on loopback on Linux too. It would stop a join.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")


def collect_less() -> None:
    """Prefect and MLflow make a million lasting objects. Searching them for garbage, as they are
    imported and again at exit, takes a quarter of the time. Only for processes that are ours."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
