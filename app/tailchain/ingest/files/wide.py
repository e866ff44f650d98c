"""A file with a column for each sensor, of one asset or of many."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tailchain.ingest.files import names
from tailchain.ingest.files.numbers import Words
from tailchain.ingest.files.options import FileOptions, Needs
from tailchain.ingest.files.sensors import choose_sensors
from tailchain.ingest.files.table import SpooledTable
from tailchain.ingest.files.tags import for_each_asset, options_for, split_tags


def wide_tables(
    every: SpooledTable,
    words: Mapping[str, Words],
    options: FileOptions,
    needs: Needs,
    notes: list[str],
) -> list[SpooledTable]:
    """The sensors among `every` column of numbers, for each asset that --tag-pattern finds."""
    tags = every.sensors
    sample = every.spool.sample()
    if options.tag_pattern is None:
        return [choose_sensors(every, sample, words, options, needs, notes)]
    labels = {tag: i for i, tag in enumerate(tags) if names.means(tag, names.LABEL)}

    def table_of(asset: str, sensors: dict[str, int], own_notes: list[str]) -> SpooledTable:
        sensors = labels | sensors  # a label that names no asset speaks for all
        outline = replace(every.outline, assets=(asset,))
        columns = np.array(list(sensors.values()))
        own = replace(every, outline=outline, sensors=tuple(sensors), columns=columns)
        own_words = {name: words[tags[i]] for name, i in sensors.items() if tags[i] in words}
        own_options = options_for(options, sensors, tags)
        return choose_sensors(own, sample, own_words, own_options, needs, own_notes)

    return for_each_asset(split_tags(tags, options.tag_pattern, notes), table_of, notes)
