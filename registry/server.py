"""Becomes MLflow's server for the home's registry, once that exists."""

import os
import sys

from sparring.registry.connection import artifact_root, connect


def serve(port: str) -> None:
    database = connect().tracking_uri
    # Its job runners would add a dozen processes and three gigabytes.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", "127.0.0.1", "--port", port, "--backend-store-uri", database]
    # Bundles keep their paths, so they can still be read when the server is down.
    command += ["--no-serve-artifacts", "--default-artifact-root", str(artifact_root())]
    os.execv(sys.executable, command)


if __name__ == "__main__":
    serve(sys.argv[1])
