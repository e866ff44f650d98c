"""Groups of assets: those in the settings file, overlaid by changes made through the API."""

import json

from tailchain.errors import BadInput, NotFound, TooLarge
from tailchain.limits import MAX_GROUPS, check_name
from tailchain.settings import layers
from tailchain.settings.config import Config
from tailchain.settings.layers import Layer
from tailchain.store.redis import keys
from tailchain.store.redis.link import Link, Script
from tailchain.store.schema.codec import reading
from tailchain.store.schema.record import Configuration

_READ = Script("return redis.call('HGETALL', KEYS[1])", "no-writes")
_REPLACE = Script("""
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return 1
""")


class Groups:
    def __init__(self, link: Link, config: Config) -> None:
        self._link, self._config, self._defaults = link, config, config.asset_defaults()

    async def all(self) -> dict[str, Layer]:
        changed, from_file = await self.stored(), self._config.groups
        with reading("the stored list of groups"):
            return {
                name: layers.stacked(from_file.get(name, {}), json.loads(changed.get(name, "{}")))
                for name in sorted({*from_file, *changed})
            }

    async def change(self, name: str, patch: Layer) -> None:
        check_name("group", name)
        while True:
            stored = await self.stored()
            if name not in stored and len(stored) >= MAX_GROUPS:
                raise TooLarge(f"a fleet has at most {MAX_GROUPS} groups")
            old = stored.get(name, "")
            new = layers.patched(json.loads(old or "{}"), patch, layers.GroupLayer)
            self._check_cleared(name, patch, json.loads(old or "{}"))
            if await self._link.run(_REPLACE, [keys.GROUPS], name, old, json.dumps(new)):
                return

    def _check_cleared(self, name: str, patch: Layer, changed: Layer) -> None:
        """Clearing a setting takes back a change to it, and can do no more."""
        from_file = self._config.groups.get(name, {})
        for setting in sorted(patch.keys() & from_file.keys()):
            given = patch[setting]
            clears = given is None or (setting == "labels" and not given)
            if clears and setting not in changed:
                raise BadInput(
                    f"{setting}: the settings file sets it for this group. Remove it there, "
                    "or give it another value"
                )

    async def delete(self, name: str) -> None:
        if name in self._config.groups and (await self.stored()).get(name, "{}") == "{}":
            raise BadInput(f"the group {name!r} comes from the settings file: remove it there")
        if not await self._link.call("HDEL", keys.GROUPS, name):
            raise NotFound(f"there is no group named {name!r}")

    def configuration(self, asset: str, own: Layer, groups: dict[str, Layer]) -> Configuration:
        layer = layers.stacked(self._config.assets.get(asset, {}), own)
        group, effective = layers.resolve(asset, self._defaults, groups, layer)
        return Configuration(group=group, own=own, effective=effective)

    async def first_configuration(self, asset: str) -> Configuration:
        return self.configuration(asset, {}, await self.all())

    async def stored(self) -> dict[str, str]:
        flat = [each.decode() for each in await self._link.run(_READ, [keys.GROUPS])]
        return dict(zip(flat[::2], flat[1::2], strict=True))
