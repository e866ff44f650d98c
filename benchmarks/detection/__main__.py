"""python -m benchmarks.detection [tailchain] [budget] [peers] [ablation]"""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.detection import simulation
from benchmarks.detection.ablation import ABLATIONS
from benchmarks.detection.data import SETS
from benchmarks.detection.outcomes import Pool, of_flags, of_tailchain
from benchmarks.detection.peers import PEERS
from benchmarks.tables import print_table

MEASURES = {
    "SKAB": "F1, false alarms",
    "SKAB healthy": "in alarm",
    "SKAB healthy, cold": "in alarm",
    "TEP": "caught, false alarms",
    "SMD": "F1, false alarms, events",
    "C-MAPSS FD001": "last 15%, false alarms",
    "C-MAPSS FD002": "last 15%, false alarms",
    "IMS": "last 15%, false alarms",
    "NAB": "in windows, outside",
}
ABLATED_SETS = ["SKAB", "SKAB healthy", "TEP", "SMD", "C-MAPSS FD001", "C-MAPSS FD002"]


def share(flags):
    return f"{flags.mean():.1%}" if len(flags) else "-"


def small_p(pool):
    p_values = pool.rows["p_value"][pool.healthy]
    return share(p_values[~np.isnan(p_values)] < 0.01)


def tailchain(cases):
    pools = {name: Pool([of_tailchain(case) for case in own]) for name, own in cases.items()}
    header = ["Data", "Measure", "Alarms", "Episodes", "Healthy p < 0.01"]
    header += ["Healthy unchained", "Faulty unchained"]
    rows = [
        [name, MEASURES[name], pool.headline(name), pool.total("episodes"), small_p(pool)]
        + [share(pool.rows["in_chain"][which] == 0) for which in (pool.healthy, pool.faulty)]
        for name, pool in pools.items()
    ]
    print_table("Tailchain", header, rows)
    smd, ims = pools["SMD"], pools["IMS"]
    print(
        f"\nSMD: the top contributor is a labelled sensor in {smd.total('blamed_well')} of "
        f"{smd.total('caught')} events caught."
    )
    flagged, last = ims.alarm | ims.rows["drift"], ims.outcomes[0].details[-1]
    print(
        f"IMS: `alarm` or `drift` on {share(flagged[ims.healthy])} of the 20% of life after the "
        f"history and {share(flagged[ims.faulty])} of the last 15%. The last episode is "
        f"{last.severity}, and names {last.sensors[0]} first."
    )


def budget(_):
    pool = Pool([of_tailchain(case) for case in simulation.healthy_months()])
    episodes = sum(
        episode.start >= each.case.stream.times[each.case.healthy][0]
        for each in pool.outcomes
        for episode in each.details
    )
    months, drift = simulation.ASSETS * simulation.MONTHS, pool.rows["drift"][pool.healthy].sum()
    header = ["Asset-months", "Budget", "False episodes", "p < 0.01", "Readings with `drift`"]
    print_table("Healthy months", header, [[months, months, episodes, small_p(pool), drift]])


def peers(cases):
    rows = (
        [name, MEASURES[name]]
        + [Pool([of_flags(c, peer(c)) for c in own]).headline(name) for peer in PEERS.values()]
        for name, own in cases.items()
    )
    print_table("Other detectors", ["Data", "Measure", *PEERS], rows)


def ablation(cases):
    def row(part, without):
        with without():
            pools = {name: Pool([of_tailchain(c) for c in cases[name]]) for name in ABLATED_SETS}
        cells = [pool.headline(name) for name, pool in pools.items()]
        return [part, *cells, small_p(pools["SKAB healthy"]), small_p(pools["TEP"])]

    header = ["Without", *ABLATED_SETS, "SKAB healthy p < 0.01", "TEP p < 0.01"]
    print_table("Ablation", header, (row(*each) for each in ABLATIONS.items()))


def main():
    threadpool_limits(1)
    parts = {part.__name__: part for part in (tailchain, budget, peers, ablation)}
    cases = {name: list(load()) for name, load in SETS.items()}
    for name in sys.argv[1:] or parts:
        parts[name](cases)


main()
