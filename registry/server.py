"""Becomes MLflow's server for the home's registry or the user's PostgreSQL."""

import os
import sys

from sparring.registry.connection import artifact_root, connect


def serve(port: str) -> None:
    # Not on the command line, where anyone could read its password.
    os.environ["MLFLOW_BACKEND_STORE_URI"] = connect().tracking_uri
    # Its job runners would add a dozen processes and three gigabytes.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", "127.0.0.1", "--port", port]
    # Bundles keep their paths, so they can still be read when the server is down.
    command += ["--no-serve-artifacts", "--default-artifact-root", str(artifact_root())]
    os.execv(sys.executable, command)


if __name__ == "__main__":
    serve(sys.argv[1])
