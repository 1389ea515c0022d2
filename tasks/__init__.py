"""One Prefect task a file, and the Ray workers that the tasks drive."""

import sparring.infra  # noqa: F401
