"""Reading the results files of `multiwoz-env reproduce`."""

from typing import Any

from multiwoz_env.errors import located
from multiwoz_env.files import PathLike, read_json
from multiwoz_env.schemas import checked


def read_checked(path: PathLike, schema: type, what: str) -> dict[str, Any]:
    """The whole file, with any keys that the schema does not name."""
    results = read_json(path)
    with located(path):
        checked(results, schema, what)
    return results
