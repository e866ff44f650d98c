"""What a Redis must be, as far as its INFO tells. A managed one may leave any field out."""

from collections.abc import Mapping

from tailchain.errors import TryAgain, UnfitStore

Info = Mapping[str, str]

_OLDEST_RELEASE = 7  # the first whose scripts can declare that they write
_WAY_OUT = "or accept the risk with TAILCHAIN_REDIS_MAY_LOSE_DATA=true"


def parse_info(reply: bytes) -> Info:
    lines = reply.decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def check_server(info: Info, *, may_lose_data: bool) -> None:
    release = info.get("redis_version", str(_OLDEST_RELEASE))
    if int(release.partition(".")[0]) < _OLDEST_RELEASE:
        raise UnfitStore(f"this is Redis {release}, and Tailchain needs 7.0 or later")
    if info.get("loading") == "1":  # Meanwhile it says that it keeps no append log.
        raise TryAgain("Redis is still loading its data")
    if may_lose_data:
        return
    if info.get("aof_enabled") == "0":
        raise UnfitStore(
            "Redis keeps no append log, so after a crash a faulty machine could be relearnt as "
            f"normal. Set appendonly yes, {_WAY_OUT}"
        )
    policy = info.get("maxmemory_policy", "")
    if policy.startswith("allkeys") and info.get("maxmemory") != "0":
        raise UnfitStore(
            f"with maxmemory-policy {policy}, a full Redis deletes assets. "
            f"Set it to noeviction, {_WAY_OUT}"
        )
