"""A whole asset and an export as bare bytes, the same in every format."""

import msgspec

EARLIER_FIT = "earlier_fit"  # the field in which migration steps hand on an `EarlierFit`


class StoredAsset(msgspec.Struct):
    """The contents of an asset's keys. A backup holds one of these for each asset."""

    record: list[bytes] = msgspec.field(name="head")  # fields and values in turn
    recent: list[bytes] = msgspec.field(name="journal")
    window: list[bytes]

    @staticmethod
    def of(fields: dict[str, bytes], recent: list[bytes], window: list[bytes]) -> StoredAsset:
        record = [part for name, value in fields.items() for part in (name.encode(), value)]
        return StoredAsset(record, recent, window)

    def fields(self) -> dict[str, bytes]:
        names = (name.decode(errors="replace") for name in self.record[::2])
        return dict(zip(names, self.record[1::2], strict=True))


class EarlierFit(msgspec.Struct):
    """The state that an earlier format's model was fitted under."""

    revision: int
    start: int
    seq: int


class Export(msgspec.Struct):
    """Parts are decoded one by one, each once its format and size are known to be right."""

    tailchain_format: int
    asset: str = ""
    settings: bytes = b""
    state: bytes = b""
    window: bytes = b""
