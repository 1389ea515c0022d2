"""The verdict on an audit of game records, which Great Expectations gives."""

import gc
import logging
from functools import cache
from typing import Any

import pyarrow as pa

from sparring.core.audits import Audit, BadRecords
from sparring.core.records import Records


@cache
def load_great_expectations() -> None:
    """The import takes seconds, which are best spent while the workers start."""
    import great_expectations  # noqa: F401

    # It would log a line for every validation.
    logging.getLogger("great_expectations.data_context.types.base").setLevel(logging.WARNING)
    # Leaves the libraries' million objects out of later collections, so that those are quick.
    gc.freeze()


def check_games(kind: Records, records: pa.Table, lag: int | None, may_repeat: bool) -> None:
    audit = Audit()
    audit.add_games(kind, records, lag, may_repeat)
    require_passed(audit)


def require_passed(audit: Audit) -> None:
    """Raises for the first check that Great Expectations does not report as passed."""
    load_great_expectations()
    import great_expectations as gx
    import pandas as pd
    from great_expectations.data_context.types.base import ProgressBarsConfig

    expect = gx.expectations
    # Bounds alone pass NaN and an empty table.
    wanted = [expect.ExpectTableRowCountToBeBetween(min_value=1, meta={"check": 0})]
    for index, check in enumerate(audit.checks):
        shared = {"column": check.column, "meta": {"check": index}}
        # Finite bounds, so that an infinite value fails.
        low, high = max(check.low, -1e308), min(check.high, 1e308)
        wanted.append(expect.ExpectColumnValuesToBeBetween(min_value=low, max_value=high, **shared))
        wanted.append(expect.ExpectColumnValuesToNotBeNull(**shared))

    # A context that threads share gives wrong verdicts, so each call has its own.
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("round").add_dataframe_asset("records")
    frame = pd.DataFrame(audit.extremes)
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    suite = gx.ExpectationSuite(name="records", expectations=wanted)
    results = batch.validate(suite, result_format="BOOLEAN_ONLY").results

    passed = {_identity(result.expectation_config) for result in results if result.success is True}
    for expectation in wanted:
        if _identity(expectation.configuration) not in passed:
            check = audit.checks[expectation.meta["check"]]
            unchecked = f"the column {check.column} could not be checked"
            raise audit.breaches.get(check) or BadRecords(check.rule, detail=unchecked)


def _identity(configuration: Any) -> tuple[str, int]:
    return configuration.type, configuration.meta["check"]
