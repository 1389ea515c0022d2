"""What each kind of outside game gives to Sparring."""

import importlib
from abc import abstractmethod
from typing import Any

from sparring.errors import InputError
from sparring.games.envs.episode import Translator
from sparring.games.envs.serial import Copy
from sparring.games.outside.settings import DEFAULT_STEPS, OutsideSettings


class Adapter(Copy):
    simultaneous = False
    hidden_information = False
    must_end = False

    @abstractmethod
    def translator(self) -> Translator: ...


def step_limit(settings: OutsideSettings, own: int | None) -> int:
    return settings.max_steps or int(own or DEFAULT_STEPS)


def library(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"{error}. Install it: pip install {package}") from None
