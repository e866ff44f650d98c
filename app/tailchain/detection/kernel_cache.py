"""Numba's cache of compiled kernels, made quicker to load and safe from changes in other files."""

import re
import zlib
from functools import cache
from importlib.resources import files
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_PACKAGE = files("tailchain")
_OWN_IMPORT = re.compile(r"^(?:lazy )?from (tailchain\.[\w.]+) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _read_module(module: str) -> tuple[int, list[str]]:
    """A hash of its source, and what it imports. A name may be a module, so each is listed."""
    path = module.removeprefix("tailchain.").replace(".", "/")
    for file in map(_PACKAGE.joinpath, (f"{path}.py", f"{path}/__init__.py")):
        if file.is_file():
            source, imported = file.read_text("utf-8"), []
            for origin, names in _OWN_IMPORT.findall(source):
                imported += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
            return zlib.crc32(source.encode()), imported
    return 0, []


@cache
def source_stamp(module: str) -> str:
    """A hash of a module's source, and of all that it can take code or constants from."""
    hashes, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in hashes:
            hashes[name], imported = _read_module(name)
            waiting += imported
    return f"{zlib.crc32(repr(sorted(hashes.items())).encode()):08x}"


class KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own loads the whole compiler first. Cached code needs only the runtime."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)
