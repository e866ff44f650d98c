"""A Redis of the service's own: conda-forge's build, installed once into the user's cache."""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import platformdirs
from filelock import FileLock
lazy import rattler

from tailchain.errors import BadInput, TailchainError

# An older Redis may not read a newer one's files, so this only ever moves forward.
_RELEASE = "8.8"
_LONGEST_SOCKET_PATH = 100
_SOCKET = "redis.sock"
_MEND_LOG = Path(__file__).with_name("mend-log.sh")
_LARGEST_WRITE = 64 * 2**20  # Redis takes back a write that did not fit, which frees its room

_OPTIONS = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    "save": "",
    "rdbcompression": "no",  # it triples the time a log rewrite takes
    "maxmemory-policy": "noeviction",
    "loglevel": "warning",
    "logfile": "redis.log",
}


def install(release: str = _RELEASE) -> Path:
    """The path of redis-server, which is downloaded if need be."""
    folder = platformdirs.user_cache_path("tailchain", ensure_exists=True)
    prefix = folder / f"redis-{release}"
    with FileLock(folder / "install.lock"):
        if not (prefix / "complete").exists():
            print(f"Installing Redis {release} from conda-forge into {prefix}", file=sys.stderr)
            try:
                asyncio.run(_install(release, prefix, folder / "packages"))
            except Exception as error:
                raise TailchainError(
                    f"cannot install Redis from conda-forge ({error}). Give --redis-url, "
                    "or set TAILCHAIN_REDIS_SERVER to the path of a redis-server, 7.0 or later"
                ) from error
            (prefix / "complete").touch()
    return prefix / "bin" / "redis-server"


@contextmanager
def socket_path(data_dir: Path) -> Iterator[Path]:
    path = data_dir / _SOCKET
    path.unlink(missing_ok=True)
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        yield path
    else:
        with tempfile.TemporaryDirectory(prefix="tailchain-") as folder:
            path.symlink_to(Path(folder) / _SOCKET)
            yield path.readlink()


def url(socket: Path) -> str:
    return f"unix://{quote(str(socket))}"


def running_url(data_dir: Path) -> str:
    path = data_dir.absolute() / _SOCKET
    if not path.exists():
        raise BadInput(f"no service is running on {data_dir}: start one, or give --redis-url")
    return url(path.readlink() if path.is_symlink() else path)


def command(server: Path, data_dir: Path, socket: Path) -> list[str]:
    options = {"dir": str(data_dir), "unixsocket": str(socket), **_OPTIONS}
    return [
        *("/bin/sh", str(_MEND_LOG), str(data_dir), str(server)),
        *(part for name, value in options.items() for part in (f"--{name}", value)),
    ]


def why_it_stopped(data_dir: Path) -> str:
    """On a full disk, Redis cannot say so itself: its log is there too."""
    with suppress(OSError):
        if (free := shutil.disk_usage(data_dir).free) < _LARGEST_WRITE:
            return f"the disk that holds {data_dir} is full, with {free // 2**20} MB free"
    return f"see {data_dir / _OPTIONS['logfile']}"


async def _install(release: str, prefix: Path, packages: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [f"redis-server {release}.*"],
        gateway=rattler.Gateway(cache_dir=packages),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=packages, show_progress=False)
