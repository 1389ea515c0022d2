"""PostgreSQL behind MLflow or Prefect: the right driver, and a quick, plain error."""

import asyncio
import contextlib
import os
import re
from collections.abc import Iterator

from sparring.errors import InputError, SparringError

_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://")
_CONNECT_SECONDS = 5
_PREFECT_VARIABLES = (
    "PREFECT_SERVER_DATABASE_CONNECTION_URL",
    "PREFECT_API_DATABASE_CONNECTION_URL",
)
# Any number would do, so long as all who migrate use the same.
_MIGRATION_LOCK = 0x5350_4152


def is_postgres(uri: str) -> bool:
    return _SCHEME.match(uri) is not None


def with_driver(uri: str, driver: str) -> str:
    """A driver that the user has named stays."""
    found = _SCHEME.match(uri)
    return f"postgresql{found[2] or '+' + driver}://{uri[found.end() :]}" if found else uri


@contextlib.contextmanager
def one_migrator(uri: str, variable: str) -> Iterator[None]:
    """Connects, and keeps other hosts from making the tables at the same time."""
    from sqlalchemy import NullPool, create_engine

    with _plain_errors(variable):
        patience = {"connect_timeout": _CONNECT_SECONDS}
        engine = create_engine(uri, poolclass=NullPool, connect_args=patience)
        # Outside a transaction, which would hold up the building of an index.
        connection = engine.connect().execution_options(isolation_level="AUTOCOMMIT")
    with connection:
        connection.exec_driver_sql(f"SELECT pg_advisory_lock({_MIGRATION_LOCK})")
        yield


def prefect_database() -> dict[str, str]:
    """The variables that put a Prefect server of ours on PostgreSQL, with Prefect's driver."""
    given = {name: os.environ.get(name, "") for name in _PREFECT_VARIABLES}
    return {name: with_driver(uri, "asyncpg") for name, uri in given.items() if is_postgres(uri)}


def require_prefect_database() -> None:
    """The server would only say that it did not start."""
    for variable, uri in prefect_database().items():
        with _plain_errors(variable):
            asyncio.run(_connect_once(uri))


async def _connect_once(uri: str) -> None:
    from sqlalchemy import NullPool
    from sqlalchemy.ext.asyncio import create_async_engine

    async with (
        asyncio.timeout(_CONNECT_SECONDS),
        create_async_engine(uri, poolclass=NullPool).connect(),
    ):
        pass


@contextlib.contextmanager
def _plain_errors(variable: str) -> Iterator[None]:
    """No cause is chained, and no address repeated, since either may hold the password."""
    from sqlalchemy.exc import ArgumentError

    try:
        yield
    except ImportError as error:
        raise InputError(f"{error}. {variable} needs it: pip install '.[postgres]'") from None
    except (ValueError, ArgumentError):
        raise InputError(
            f"{variable} must read postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
        ) from None
    # The drivers' errors have no class in common.
    except Exception as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0] or "it does not answer."
        raise SparringError(f"PostgreSQL at {variable} failed: {cause}") from None
