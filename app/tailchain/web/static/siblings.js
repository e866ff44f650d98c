// A group's machines side by side: which differs from the others, and what they have in common.

import { h, hint, table, update } from "./dom.js";
import { assetLink, count, number, some } from "./format.js";

const PAUSE = 20_000;
const MOST_ROWS = 25;

const verdict = ({ size }) =>
  size >= 1 ? h("span.badge.notice", "Differs") : h("span.badge.good", "Alike");
const COLUMNS = [
  ["Asset", ({ asset }) => h("a", { href: assetLink(asset, "/trends") }, asset)],
  ["Beside its siblings", verdict],
  ["Farthest on", (row) => row.sensor, "long"],
  ["Actual", (row) => number(row.actual, row.expected), "number"],
  ["Siblings", (row) => number(row.expected, row.actual), "number"],
  ["Difference", (row) => (row.deviation > 0 ? "+" : "") + number(row.deviation), "number"],
];

const common = ({ sensor, direction, assets, out_of: all }) =>
  h(
    "p.lead",
    `${sensor} is ${direction} on ${assets.length} of ${all} machines, so the cause is common: `,
    `${some(assets)}.`,
  );

export async function siblingsCard(visit, path) {
  const card = h("section.card");
  const draw = ({ assets, differences, common_causes: causes }) => {
    const shown = differences.slice(0, MOST_ROWS);
    const about =
      `${differences.length} of ${count(assets, "machine")} compared over their last week of ` +
      "running, each against what the others do in the same conditions.";
    update(
      card,
      h("h2", "Like machines"),
      causes.map(common),
      shown.length > 0 && table(shown, COLUMNS),
      hint(
        shown.length ? about : "To compare them takes two machines with the same sensors and a day of running.",
        shown.length < differences.length && ` These ${shown.length} differ most.`,
      ),
    );
  };
  await visit.live(() => visit.get(`${path}/comparison`), draw, PAUSE);
  return card;
}
