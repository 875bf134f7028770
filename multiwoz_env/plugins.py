"""Importing the parts that need an extra, only when they are used."""

import pkgutil
from typing import Any

from multiwoz_env.errors import InputError


def load_optional(target: str, extra: str) -> Any:
    """The object at `module:name`, whose packages come with `extra`."""
    try:
        return pkgutil.resolve_name(target)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs the package {error.name}; in the checkout, run: pip install '.[{extra}]'"
        ) from None
