"""An operator's actions and changes of settings, checked against what the fleet holds."""

from collections.abc import Collection

from tailchain.errors import BadInput, TryAgain
from tailchain.monitor import actions
from tailchain.monitor.apply import NEED_THE_WINDOW, episodes_concerned
from tailchain.monitor.learning.window import Window
from tailchain.monitor.settings import AssetSettings
from tailchain.monitor.state import Archive, LogEntry
from tailchain.monitor.transitions import next_entry
from tailchain.monitor.wording import listed
from tailchain.settings import layers
from tailchain.store.fleet import Fleet
from tailchain.store.overview import Overview
from tailchain.store.retired import read_retired
from tailchain.store.schema.record import Configuration
from tailchain.store.write.refits import Refit
from tailchain.store.write.transaction import Transaction


async def act(
    fleet: Fleet, asset: str, action: actions.Action, key: int | None, *, dry_run: bool
) -> tuple[LogEntry, Archive]:
    """The action's entry in the log, and that log. A `key` seen before gets its first entry."""
    window: Window | None = None
    seen = await fleet.run(asset, lambda transaction: transaction.state)
    wanted = episodes_concerned(seen, action)
    recalled = await read_retired(fleet.bulk, asset, seen, wanted)
    if isinstance(action, NEED_THE_WINDOW):
        window = (await Refit(fleet.bulk, asset).read()).window()
    groups = await fleet.groups.all()

    def carry_out(transaction: Transaction) -> tuple[LogEntry, Archive]:
        state = transaction.state
        if not dry_run and key is not None and (entry := transaction.entry_of(key)):
            return entry, state.archive
        overtaken = recalled and next_entry(state) != next_entry(seen)
        if overtaken or episodes_concerned(state, action) != wanted:
            raise TryAgain("that episode was being changed at the same moment")
        if dry_run:
            archive = transaction.after(action, window, recalled).archive
            return archive.log[-1], archive
        transaction.act(action, key, window, recalled)
        if isinstance(action, actions.Resume):  # so that freezing its group later holds for it too
            own = transaction.configuration.own | {"frozen": None}
            own = layers.patched(own, {}, layers.AssetLayer)
            if not (inherited := fleet.groups.configuration(asset, own, groups)).effective.frozen:
                transaction.configure(inherited)
        return transaction.state.archive.log[-1], transaction.state.archive

    return await fleet.run(asset, carry_out)


async def configure(fleet: Fleet, asset: str, patch: layers.Layer, note: str) -> Configuration:
    """Change an asset's own settings. This creates the asset, so it can be set up first."""
    groups = await fleet.groups.all()

    def change(transaction: Transaction) -> Configuration:
        own = layers.patched(transaction.configuration.own, patch, layers.AssetLayer)
        if patch.get("group") not in (None, *groups):
            there_are = f"The groups are {listed(groups)}" if groups else "Create it first"
            raise BadInput(f"group: there is no group named {patch['group']!r}. {there_are}")
        _check_sensors(patch, transaction.state.current.sensors, "this asset has")
        transaction.configure(fleet.groups.configuration(asset, own, groups), note)
        return transaction.configuration

    return await fleet.run(asset, change, creates=True)


async def change_group(fleet: Fleet, name: str, patch: layers.Layer) -> None:
    groups = await fleet.groups.all()
    groups[name] = layers.patched(groups.get(name, {}), patch, layers.GroupLayer)
    sensors: dict[str, None] = {}
    async for each in fleet.overviews():
        if isinstance(each, Overview):
            joined = fleet.groups.configuration(each.name, each.configuration.own, groups).group
            sensors |= dict.fromkeys(each.state.current.sensors if joined == name else ())
    _check_sensors(patch, sensors, "this group's assets have")
    await fleet.groups.change(name, patch)


def _check_sensors(patch: layers.Layer, sensors: Collection[str], owner: str) -> None:
    for name in sorted(patch.keys() & AssetSettings.model_fields.keys()):
        given = AssetSettings.model_validate({} if patch[name] is None else {name: patch[name]})
        if unknown := given.unknown_sensors(sensors):
            raise BadInput(
                f"{name}: there is no sensor named {unknown[0]!r}; {owner} {listed(sensors)}"
            )
