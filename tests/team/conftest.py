"""A team's infrastructure: S3 and PostgreSQL. `make test-services` runs these tests."""

import uuid

import pytest
from servers import Postgres, Seaweed


@pytest.fixture(scope="session")
def seaweed():
    with Seaweed() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def s3(seaweed, monkeypatch):
    """Puts the store under a new prefix, and gives that."""
    prefix = f"some/{uuid.uuid4().hex}"
    for name, value in (seaweed.environment | {"SPARRING_STORE": f"s3://team/{prefix}"}).items():
        monkeypatch.setenv(name, value)
    return prefix
