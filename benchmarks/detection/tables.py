"""The tables of docs/detection.md."""

from functools import cached_property
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.detection import comparison, plants, simulation
from benchmarks.detection.ablation import ABLATIONS
from benchmarks.detection.data import SETS
from benchmarks.detection.outcomes import Pool, of_tailchain
from benchmarks.detection.peers import PEERS
from benchmarks.tables import print_table
from tailchain.detection.tuning import TUNING

MEASURES = {
    "SKAB": "F1, false alarms",
    "SKAB healthy": "in alarm",
    "SKAB healthy, cold": "in alarm",
    "TEP": "caught, false alarms",
    "SMD": "F1, false alarms, events",
    "C-MAPSS FD001": "last 15%, false alarms",
    "C-MAPSS FD002": "last 15%, false alarms",
    "IMS": "last 15%, false alarms",
    "BATADAL": "F1, false alarms",
    "NAB": "in windows, outside",
}
ABLATED_SETS = ("SKAB", "TEP", "C-MAPSS FD001")


def one_thread():
    threadpool_limits(1)


def _labelled(name, tuning=TUNING):
    return Pool([of_tailchain(case, tuning) for case in SETS[name]()])


def _share(flags):
    return f"{flags.mean():.1%}" if len(flags) else "-"


def _column(found, name):
    return np.array([each[name] for each in found])


def _false_alarms(found):
    pages, in_alarm = _column(found, "pages"), _column(found, "in_alarm")
    return [
        f"{np.median(pages):.2f}, {pages.max():.2f}",
        f"{in_alarm.mean():.1%}, {in_alarm.max():.1%}",
    ]


def _besides(found):
    named, caught = (
        sum(_column(found, f"{kind}_{measure}").sum() for kind in plants.KINDS)
        for measure in ("named", "caught")
    )
    drift, small_p = (np.median(_column(found, name)) for name in ("drift", "small_p"))
    return (
        f"\nThe median stream has `drift` {drift:.1%} of the time and p < 0.01 on {small_p:.1%}. "
        f"The seeded sensor is among the first two named in {named / caught:.0%} of catches."
    )


class Tables:
    def __init__(self, workers):
        self._workers, self._streams = workers, list(map(plants.load, plants.stream_names()))

    def _each(self, function, jobs):
        started = [self._workers.submit(function, *job) for job in jobs]
        return [each.result() for each in started]

    @cached_property
    def _pools(self):
        return dict(zip(SETS, self._each(_labelled, zip(SETS)), strict=True))

    def _measured(self, streams):
        found = self._each(plants.untouched, zip(streams))
        for kind in plants.KINDS:
            seeded = self._each(plants.with_faults, ((stream, kind) for stream in streams))
            found = [one | other for one, other in zip(found, seeded, strict=True)]
        return found

    @cached_property
    def _plants(self):
        return self._measured(self._streams)

    def _summary(self, name, found, seeded=None):
        def share(kind, measure):
            faults = _column(seeded or self._plants, kind).sum()
            return _column(found, f"{kind}_{measure}").sum() / faults

        caught = [f"{share(k, 'caught'):.0%} ({share(k, 'by_chance'):.0%})" for k in plants.KINDS]
        return [name, *_false_alarms(found), *caught]

    def _print_summaries(self, title, rows):
        header = ["Detector", "Pages a month: median, worst", "Time in alarm: mean, worst"]
        print_table(title, [*header, "Steps caught (by chance)", "Ramps caught (by chance)"], rows)

    def plants(self):
        found = self._plants
        header = ["Stream", "Pages a month", "In alarm", "`drift`", "p < 0.01", "Steps", "Ramps"]
        rows = [
            [stream.name, f"{each['pages']:.2f}"]
            + [f"{each[share]:.1%}" for share in ("in_alarm", "drift", "small_p")]
            + [f"{each[f'{kind}_caught']} of {each[kind]}" for kind in plants.KINDS]
            for stream, each in zip(self._streams, found, strict=True)
        ]
        print_table("Plants", header, rows)
        self._print_summaries("All plants", [self._summary("Tailchain", found)])
        loss = plants.lost_power()
        print(
            f"{_besides(found)}\nLost power: a page after {loss['days_to_page']:.1f} days; `alarm` "
            f"or `drift` on {loss['during']:.0%} of the loss and {loss['before']:.0%} before it."
        )

    def later(self):
        jobs = product((each.name for each in self._streams), plants.LATER_STARTS)
        found = self._measured([each for job in jobs if (each := plants.started_later(*job))])
        summary = self._summary(f"Tailchain, {len(found)} later starts", found, found)
        self._print_summaries("The same plants, started in other seasons", [summary])
        print(_besides(found))

    def labelled(self):
        header = ["Data", "Measure", "Tailchain", "Episodes", "Healthy p < 0.01"]
        rows = []
        for name, pool in self._pools.items():
            healthy = pool.rows[pool.healthy & (pool.rows["model_version"] > 0)]
            episodes = sum(len(each.episodes) for each in pool.outcomes)
            shares = _share(healthy["p_value"] < 0.01), _share(healthy["in_chain"] == 0)
            rows.append([name, MEASURES[name], pool.headline(name), episodes, *shares])
        print_table("Labelled sets", [*header, "Healthy unchained"], rows)
        smd, last = self._pools["SMD"], self._pools["IMS"].outcomes[0].episodes[-1]
        blamed_well = sum(each.blamed_well for each in smd.outcomes)
        print(
            f"\nSMD: the top contributor is a labelled sensor in {blamed_well} of "
            f"{smd.events_caught} events caught."
            f"\nIMS: the last episode is {last.severity}, and names {last.sensors[0]} first."
        )

    def simulated(self):
        def row(fleet):
            jobs = ((fleet, seed) for seed in range(simulation.FLEETS[fleet][0]))
            found = self._each(simulation.healthy_months, jobs)
            counts = [_column(found, name).sum() for name in ("months", "episodes")]
            return [
                fleet,
                *counts,
                *(_share(_column(found, name)) for name in ("small_p", "drift")),
            ]

        header = ["Readings", "Budget (asset-months)", "False episodes", "p < 0.01", "`drift`"]
        print_table("Healthy months", header, map(row, simulation.FLEETS))
        found = zip(
            simulation.WIDE, self._each(simulation.wide_noise, simulation.WIDE), strict=True
        )
        rows = [[*size, f"{own['small_p']:.1%}", f"{own['in_alarm']:.1%}"] for size, own in found]
        print_table("Wide noise", ["Sensors", "Rows of history", "p < 0.01", "In alarm"], rows)

    def peers(self):
        def on_plants(peer):
            pairs = zip(self._streams, self._plants, strict=True)
            return self._summary(peer, self._each(comparison.on_plant, ((peer, *p) for p in pairs)))

        def on_labelled(name):
            pool = self._pools[name]
            jobs = ((peer, name, pool.false_alarms) for peer in PEERS)
            return [name, pool.headline(name), *self._each(comparison.on_labelled_set, jobs)]

        self._print_summaries("Peers on the plants", map(on_plants, comparison.PLANT_PEERS))
        with_faults = (name for name, pool in self._pools.items() if pool.faulty.any())
        header = ["Data", "Tailchain", *PEERS]
        print_table("Peers on the labelled sets", header, map(on_labelled, with_faults))
        quieter = self._each(comparison.on_labelled_set, ((peer, "SMD", 0.02) for peer in PEERS))
        print_table("Peers on SMD, at 2% false alarms", PEERS, [quieter])

    def ablation(self):
        def row(part, tuning):
            found = self._each(plants.untouched, ((each, tuning) for each in self._streams))
            seeded = self._each(plants.with_faults, ((n, "step", tuning) for n in self._streams))
            pools = self._each(_labelled, ((name, tuning) for name in ABLATED_SETS))
            caught = _column(seeded, "step_caught").sum() / _column(seeded, "step").sum()
            headlines = map(Pool.headline, pools, ABLATED_SETS, strict=True)
            return [part, *_false_alarms(found), f"{caught:.0%}", *headlines]

        header = ["Without", "Pages a month", "Time in alarm", "Steps caught", *ABLATED_SETS]
        print_table("Ablation", header, (row(*each) for each in ABLATIONS.items()))
