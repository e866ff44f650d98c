"""Reading the stored fixtures, and comparing what came of them."""

import json
from pathlib import Path
from zipfile import ZipFile

import msgspec

from tailchain.store.redis import keys
from tailchain.store.schema.codec import unseal
from tailchain.store.schema.stored import StoredAsset

HERE = Path(__file__).parent


def assets_in(folder):
    with ZipFile(folder / "backup.zip") as archive:
        return {
            name: msgspec.msgpack.decode(archive.read(str(number)), type=StoredAsset)
            for number, name in enumerate(json.loads(archive.read("contents.json"))["assets"])
        }


def put(client, name, stored):
    """Write an asset's keys with a plain client, as the release that stored it left them."""
    its = keys.of(name)
    client.hset(keys.SERVICE, "format", stored.fields()["format"].partition(b":")[0])
    client.hset(its.record, mapping=stored.fields())
    client.rpush(its.recent, *stored.recent)
    client.rpush(its.window, *stored.window)
    client.sadd(keys.ASSETS, name)


def got(client, name):
    its = keys.of(name)
    fields = {field.decode(): value for field, value in client.hgetall(its.record).items()}
    return fields, client.lrange(its.recent, 0, -1), client.lrange(its.window, 0, -1)


def plain(stored):
    return msgspec.msgpack.decode(unseal(stored))


def assert_kept(old, new, path=""):
    """The new may have more fields, but none of the old may be gone or changed."""
    if isinstance(old, dict):
        for name in old:
            assert name in new, f"{path}.{name} is lost"
            assert_kept(old[name], new[name], f"{path}.{name}")
    elif isinstance(old, list):
        for at, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{path}[{at}]")
    else:
        assert old == new, path
