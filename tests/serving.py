"""A real `sparring serve`, on a free loopback port."""

import contextlib
import os
import re
import subprocess
import sys

import httpx


@contextlib.contextmanager
def serving(*arguments, **variables):
    command = [sys.executable, "-m", "sparring", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | variables
    ) as server:
        try:
            line = server.stderr.readline()
            found = re.search(r"http://[\d.:]+", line)
            assert found, line
            with httpx.Client(base_url=found[0], trust_env=False, timeout=120) as client:
                yield client
        finally:
            server.terminate()
    assert server.returncode == 0
