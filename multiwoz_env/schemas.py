"""Checking the project's own JSON formats against typed descriptions."""

from typing import Any, TypeVar

import msgspec

from multiwoz_env.errors import InputError

Schema = TypeVar("Schema")


def checked(value: Any, schema: type[Schema], what: str) -> Schema:
    """`value` as `schema`: a `msgspec.Struct`, a dataclass, a `TypedDict` or any type made of these."""
    try:
        return msgspec.convert(value, schema)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:  # the latter for half a surrogate
        raise InputError(f"not {what}: {str(error)[:300]}") from None
