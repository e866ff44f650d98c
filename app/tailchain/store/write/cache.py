"""The assets that a process has served lately, within a number of bytes."""

from collections import OrderedDict

from tailchain.store.write.cached import CachedAsset


class Cache:
    def __init__(self, most_bytes: int) -> None:
        self._assets: OrderedDict[str, tuple[CachedAsset, int]] = OrderedDict()  # and its size
        self._spare_bytes = most_bytes

    def names(self) -> set[str]:
        return set(self._assets)

    def get(self, name: str) -> CachedAsset | None:
        if name not in self._assets:
            return None
        self._assets.move_to_end(name)
        return self._assets[name][0]

    def pop(self, name: str) -> CachedAsset | None:
        asset, size = self._assets.pop(name, (None, 0))
        self._spare_bytes += size
        return asset

    def put(self, asset: CachedAsset) -> None:
        """Also measures it afresh."""
        self.pop(asset.name)
        self._assets[asset.name] = asset, (size := asset.size)
        self._spare_bytes -= size
        while self._spare_bytes < 0 and len(self._assets) > 1:
            self._spare_bytes += self._assets.popitem(last=False)[1][1]
