"""Reading the registry: models, their stages, and the bundle of one version."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sparring.bundles.bundle import Bundle
from sparring.core.errors import InputError, SparringError
from sparring.core.settings import suggest
from sparring.registry import cache
from sparring.registry.connection import connect, plain_errors
from sparring.registry.evidence import why_no_production
from sparring.registry.homes import follow_the_home, local_path
from sparring.registry.names import PRODUCTION, STAGING, check_name, is_name
from sparring.registry.versions import Version

# The tag of a registered model that holds the run with its curves. It marks the model as ours.
RUN_TAG = "sparring.run"
# By registry and model: the user's files, as the recipe that last trained it here names them.
_own_files: dict[tuple[str, str], Sequence[str]] = {}


class Registry:
    def __init__(self) -> None:
        self.client = connect()
        if self.client.tracking_uri.startswith("sqlite:"):
            follow_the_home()

    def models(self) -> list[str]:
        found = self._all(self.client.search_registered_models, f"tags.`{RUN_TAG}` LIKE '%'")
        return sorted(model.name for model in found)

    def model(self, name: str) -> Any:
        """MLflow's registered model, or None."""
        return self._unless_missing(self.client.get_registered_model, name)

    def has_lost_model(self, run_id: str) -> bool:
        """Whether the run is in this registry, and its model was deleted."""
        if self._unless_missing(self.client.get_run, run_id) is None:
            return False
        return not self._all(self.client.search_registered_models, f"tags.`{RUN_TAG}` = '{run_id}'")

    def stages(self, name: str) -> dict[str, int | None]:
        return stages_of(self.model(name))

    def versions(self, name: str) -> list[Version]:
        """Oldest first, with those whose bundles are gone, and without any made by hand."""
        # Pages are offsets. In MLflow's own order, a tag that is set meanwhile would shift them.
        search = partial(self.client.search_model_versions, order_by=["version_number ASC"])
        found = self._all(search, f"name = '{check_name(name)}'")
        ours = (Version.from_mlflow(each) for each in found if "format" in each.tags)
        return sorted(ours, key=lambda version: version.number)

    def numbers(self, name: str) -> list[int]:
        """Of the versions that can be loaded."""
        return [version.number for version in self.versions(name) if not version.removed]

    def require_model(self, name: str) -> Any:
        model = self.model(name) if is_name(name) else None
        if model is None or RUN_TAG not in model.tags:
            raise InputError(no_such_model(name, self.models()))
        return model

    def version(self, name: str, which: str | int) -> Version | None:
        """A version by number or by stage."""
        if isinstance(which, int):
            found = self._unless_missing(self.client.get_model_version, name, str(which))
        else:
            found = self._unless_missing(self.client.get_model_version_by_alias, name, which)
        return found and Version.from_mlflow(found)

    def newest(self, name: str) -> Version | None:
        with plain_errors():
            found = self.client.search_model_versions(
                f"name = '{check_name(name)}'", max_results=1, order_by=["version_number DESC"]
            )
        # As with one that was registered by hand.
        if found and "format" not in found[0].tags:
            return next(reversed(self.versions(name)), None)
        return self.version(name, int(found[0].version)) if found else None

    def require(self, name: str, which: str | int) -> Version:
        if version := self.version(name, which):
            return version
        if self.model(name) is None:
            raise InputError(no_such_model(name, self.models()))
        numbers = self.numbers(name)
        have = f"Its newest is {name}@{numbers[-1]}." if numbers else "It has no versions."
        if isinstance(which, int):
            raise InputError(f"{name} has no version {which}. {have}")
        if which not in (STAGING, PRODUCTION):
            aliases = {STAGING, PRODUCTION, *self.model(name).aliases}
            raise InputError(f'{name} has no alias "{which}". {suggest(which, aliases)}')
        if which == PRODUCTION and numbers:
            have = f"{why_no_production(self.versions(name))} {have}"
        raise InputError(f"{name} has no {which} version yet. {have} Train it to get one.")

    def name_files(self, model: str, paths: Sequence[str]) -> None:
        """The user has named these for a run, so the model's earlier versions use them too."""
        _own_files[self.client.tracking_uri, model] = paths

    def fetch(self, version: Version) -> Bundle:
        """Downloads this version alone, unless it is cached, and checks its hashes."""
        require_kept(version)
        remote = not version.source.startswith(("file:", "/"))
        own = _own_files.get((self.client.tracking_uri, version.model), ())
        if remote and (cached := cache.read(version.origin.sha256, own)):
            return cached
        with self.downloaded(version) as folder:
            bundle = Bundle.read(folder, str(version), version.origin.sha256, own_files=own)
            if remote:
                cache.add(version.origin.sha256, folder)
        return bundle

    @contextlib.contextmanager
    def downloaded(self, version: Version) -> Iterator[Path]:
        """A folder with its files, unchecked."""
        from mlflow.artifacts import download_artifacts

        if version.source.startswith("file:") and not os.path.isdir(local_path(version.source)):
            raise SparringError(f"{version} is missing: there is no {local_path(version.source)}")
        with tempfile.TemporaryDirectory() as folder:
            try:
                with plain_errors():
                    uri = self.client.tracking_uri
                    path = download_artifacts(version.source, dst_path=folder, tracking_uri=uri)
            except SparringError as error:
                raise SparringError(f"The files of {version} cannot be fetched. {error}") from error
            yield Path(path)

    def tag(self, version: Version, key: str, value: str) -> None:
        with plain_errors():
            self.client.set_model_version_tag(version.model, str(version.number), key, value)

    def artifacts(self, uri: str) -> Any:
        """MLflow's repository of the files under `uri`."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(uri, tracking_uri=self.client.tracking_uri)

    @staticmethod
    def _all(search: Any, condition: str) -> list[Any]:
        found, token = [], None
        with plain_errors():
            while True:
                page = search(condition, max_results=1000, page_token=token)
                found += page
                if not (token := page.token):
                    return found

    @staticmethod
    def _unless_missing(get: Any, *arguments: str) -> Any:
        from mlflow.exceptions import MlflowException

        with plain_errors():
            try:
                return get(*arguments)
            except MlflowException as error:
                # The second is MLflow's answer for an alias that is not set.
                if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                    return None
                raise


def stages_of(model: Any) -> dict[str, int | None]:
    """Of MLflow's registered model, or of None."""
    aliases = getattr(model, "aliases", {})
    return {s: int(aliases[s]) if s in aliases else None for s in (STAGING, PRODUCTION)}


def require_kept(version: Version) -> None:
    if version.removed:
        raise InputError(
            f"{version} was removed by sparring gc. "
            f"sparring status {version.model} lists the versions that are left."
        )


def no_such_model(name: str, known: list[str]) -> str:
    from sparring.recipes.files import built_in

    if name in built_in():
        return f"{name} has not been trained yet. Train it: sparring train {name}"
    hint = suggest(name, known) if known else "Nothing has been trained yet."
    return f'There is no model "{name}". {hint}'
