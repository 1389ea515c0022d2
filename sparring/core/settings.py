"""Typed, checked settings: frozen dataclasses that are filled from TOML tables."""

import dataclasses
import difflib
import functools
import json
import math
import operator
import re
import types
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

import pydantic

from sparring.core.errors import InputError

T = TypeVar("T")
_TABLE = "a table of numbers, text and lists, such as {size = 5}"
# What a value must be, by the type of pydantic's error.
_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": _TABLE,
    "finite_number": "a number",
    "float_type": "a number",
    "int_type": "a whole number",
    "string_type": "text",
    "tuple_type": "a list, such as [1, 2]",
    "value_error": _TABLE,
}


@dataclasses.dataclass(frozen=True)
class NoSettings:
    pass


def setting(
    default: T,
    about: str,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    fixed: bool = False,
    grows: bool = False,
) -> T:
    """A field with inclusive bounds. A `fixed` one cannot change once a model has a version,
    and one that `grows` can only rise, for a learner that catches up."""
    metadata = {"about": about, "low": low, "high": high, "fixed": fixed or grows, "grows": grows}
    if isinstance(default, dict):
        return typing.cast(T, dataclasses.field(default_factory=default.copy, metadata=metadata))
    return dataclasses.field(default=default, metadata=metadata)


def suggest(word: str, known: Iterable[str]) -> str:
    """The closing sentence of an error about an unknown name."""
    names = sorted(known)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def check_table_name(name: str, kind: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise InputError(f'"{name}" cannot name a {kind}. Use letters, digits, - and _.')


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `15m`, `1.5h`, `2d` or `1h30m`."""
    part = r"(\d+(?:\.\d+)?)\s*([smhd])\s*"
    units = {"s": 1, "m": 60, "h": 3600, "d": 86400}
    spelled = text.strip().lower()
    if re.fullmatch(f"(?:{part})+", spelled):
        seconds = sum(float(count) * units[unit] for count, unit in re.findall(part, spelled))
        if seconds > 0:
            return seconds
    raise InputError(f'"{text}" is not a duration. Write one like 90s, 15m or 5h.')


def read_settings(kind: type[T], table: Any, path: str, base: T | None = None) -> T:
    """`base` (or the defaults of `kind`) with the values of `table`, which stands at `path`."""
    if not isinstance(table, Mapping):
        raise InputError(f"{path} must be a table of settings, not {table!r}.")
    current: Any = kind() if base is None else base
    fields = {field.name: field for field in dataclasses.fields(current)}
    refuse_unknown(table, fields, path)
    hints = _hints(current.__class__)
    values = {}
    for key, value in table.items():
        name = f"{path}.{key}"
        hint, bounds = hints[key], fields[key].metadata
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            values[key] = read_settings(hint, value, name, getattr(current, key))
        else:
            low, high = bounds.get("low", -math.inf), bounds.get("high", math.inf)
            values[key] = validate(hint, value, name, low, high)
    return typing.cast(T, dataclasses.replace(current, **values))


def refuse_unknown(table: Mapping[str, Any], known: Collection[str], path: str) -> None:
    for key in table:
        if key not in known:
            hint = suggest(f"{path}.{key}", (f"{path}.{other}" for other in known))
            raise InputError(f"{path}.{key} is not a setting. {hint}")


def validate(
    hint: Any, value: Any, name: str, low: float = -math.inf, high: float = math.inf
) -> Any:
    """`value` as the type `hint`. The bounds hold for every number in it."""
    try:
        return _adapter(hint, low, high).validate_python(value)
    except pydantic.ValidationError as failure:
        # Each member of a union reports. The one that got furthest is the one that was meant.
        error = max(failure.errors(), key=lambda each: len(each["loc"]))
    given = error["input"] if error["loc"] else value
    if error["type"] == "literal_error":
        raise InputError(f"{name} cannot be {given!r}. {suggest(str(given), _choices(hint))}")
    bounds = {"greater_than_equal": f"at least {low:,}", "less_than_equal": f"at most {high:,}"}
    if expected := (_EXPECTED | bounds).get(error["type"]):
        raise InputError(f"{name} must be {expected}, not {given!r}.")
    raise InputError(f"{name} cannot be {given!r}. {error['msg']}.")


def walk_settings(settings: Any, path: str) -> Iterator[tuple[str, Any, Mapping[str, Any]]]:
    """The dotted name, value and description of every setting under `settings`."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if dataclasses.is_dataclass(value):
            yield from walk_settings(value, f"{path}.{field.name}")
        else:
            yield f"{path}.{field.name}", value, field.metadata


_hints = functools.cache(typing.get_type_hints)


@functools.cache
def _adapter(hint: Any, low: float = -math.inf, high: float = math.inf) -> Any:
    config = pydantic.ConfigDict(arbitrary_types_allowed=True)
    return pydantic.TypeAdapter(_strict(hint, low, high), config=config)


def _strict(hint: Any, low: float, high: float) -> Any:
    """`hint` with bounds on its numbers. Neither text nor true and false pass for a number."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return functools.reduce(operator.or_, (_strict(each, low, high) for each in arguments))
    if origin in (tuple, list):
        return origin[tuple(_strict(each, low, high) for each in arguments)]
    if origin is dict:
        return Annotated[dict, pydantic.AfterValidator(_as_json)]
    if hint in (str, bool):
        return Annotated[hint, pydantic.Strict()]
    if hint not in (int, float):
        return hint
    least = hint(low) if math.isfinite(low) else None
    most = hint(high) if math.isfinite(high) else None
    if hint is float:
        return Annotated[float, pydantic.Field(strict=True, allow_inf_nan=False, ge=least, le=most)]
    bounded = pydantic.Field(strict=True, ge=least, le=most)
    return Annotated[int, bounded, pydantic.BeforeValidator(_whole)]


def _whole(value: Any) -> Any:
    """TOML reads 6e5 as a float."""
    return int(value) if _adapter(float).validate_python(value).is_integer() else value


def _as_json(table: dict[str, Any]) -> Any:
    """As a bundle will give it back."""
    try:
        return json.loads(json.dumps(table, allow_nan=False))
    except TypeError as error:
        raise ValueError(error) from None


def _choices(hint: Any) -> list[str]:
    if typing.get_origin(hint) is Literal:
        return [str(each) for each in typing.get_args(hint)]
    return [choice for each in typing.get_args(hint) for choice in _choices(each)]
