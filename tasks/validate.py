"""Validation: Great Expectations judges the audit of each shard, as read back from the store."""

import time

from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.runs.round import Round, Validated
from sparring.runs.validation import require_passed


@task(task_run_name="validate, round {round_.number}", cache_policy=NO_CACHE, persist_result=False)
def validate(round_: Round) -> Validated:
    pool, shards = round_.pool, []
    try:
        while calls := round_.shards.take():
            started = time.monotonic()
            written, audit = pool.fetch(calls)
            if written:
                require_passed(audit)
                shards.append(written.shard)
            round_.seconds["validation"] += time.monotonic() - started
    except BaseException:
        round_.stop_ticks()
        raise
    finally:
        round_.shards.close()
    return Validated(shards, pool.fetch([pool.recorders[0].take_digest.remote()])[0])
