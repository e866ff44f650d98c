// Every asset, worst first.

import { waysToAdd } from "./add.js";
import { h, hint, longTable, update } from "./dom.js";
import {
  ago,
  assetLink,
  badge,
  episodeLink,
  modeTags,
  moves,
  pValue,
  sentence,
  some,
  tag,
  tone,
  warmUp,
  whole,
} from "./format.js";
import { matches } from "./search.js";
import { blamed, rejectionsCard } from "./tables.js";

const FILTERS = {
  "All assets": () => true,
  "In alarm": (status) => Boolean(status.episode), // resting ones too
  "Need a look": (status) => tone(status.concern) === "notice" || status.trend?.near_limit,
  "Warming up": (status) => status.concern === "warming_up",
  "Normal or stopped": (status) => status.concern === "normal" || status.concern === "stopped",
};

// Kept while the user looks at an asset and comes back.
const chosen = { filter: "All assets", search: "" };

export async function fleetView(visit) {
  let statuses = [];
  const tiles = h("div.tiles", { role: "group", "aria-label": "Filter" });
  const [list, none, rejections] = [longTable(COLUMNS), hint("No asset matches."), h("div.stack")];
  const choose = (change) => {
    Object.assign(chosen, change);
    list.shorten();
    draw();
  };
  const search = h("input", {
    type: "search",
    value: chosen.search,
    placeholder: "Name, state, or site: north",
    "aria-label": "Search assets",
    oninput: () => choose({ search: search.value }),
  });

  function draw() {
    const matching = statuses.filter((status) =>
      matches(status, chosen.search, categories(status)),
    );
    const found = matching.filter(FILTERS[chosen.filter]);
    update(
      tiles,
      Object.entries(FILTERS).map(([filter, test]) => {
        const total = matching.filter(test).length;
        const attributes = {
          "data-key": filter,
          "aria-pressed": String(filter === chosen.filter),
          onclick: () => choose({ filter }),
        };
        return h(
          total && filter === "In alarm" ? "button.urgent" : "button",
          attributes,
          h("strong", whole(total)),
          filter,
        );
      }),
    );
    list.draw(found);
    none.hidden = found.length > 0;
  }

  const fleet = h(
    "div.stack",
    h("div.row.spread", h("h1", "Fleet"), search),
    tiles,
    h("section.card", list.element, none),
  );
  const welcome = h("div.stack", waysToAdd("Welcome to Tailchain"));
  let inUse = false; // then the first asset's arrival must not take the forms away
  welcome.addEventListener("focusin", () => (inUse = true));
  const load = () => Promise.all([visit.get("v1/assets"), visit.get("v1/rejections")]);
  await visit.live(load, ([assets, rejected]) => {
    statuses = assets;
    fleet.hidden = !assets.length;
    if (assets.length && !inUse) welcome.remove();
    else if (!welcome.isConnected) fleet.after(welcome);
    draw();
    update(rejections, rejectionsCard(rejected.total, rejected.latest));
  });
  visit.show("Fleet", fleet, !statuses.length && welcome, rejections);
}

/** The tiles that can be searched for by name. The others would blur the states that they join. */
const categories = (status) => ["In alarm", "Need a look"].filter((name) => FILTERS[name](status));

function finding(status) {
  const { episode } = status;
  if (episode) {
    const atPeak = episode.contributors.some((part) => part.sensor === status.alarm_sensor);
    const text =
      status.alarm_sensor && !atPeak
        ? `${status.alarm_sensor} now; ${moves(episode.contributors)} at its peak`
        : blamed(episode);
    return h("a", { href: episodeLink(status.asset, episode.id) }, text || `Episode ${episode.id}`);
  }
  if (status.unwatched && !status.silent && status.concern !== "warming_up")
    return status.unwatched_reason;
  switch (status.concern) {
    case "damaged":
      return sentence(status.error);
    case "drift":
      return moves(status.model.drift_sensors);
    case "silent":
      return "No readings are arriving";
    case "sensor_fault":
      return some(
        [
          ...status.missing_sensors.map((name) => `${name} missing`),
          ...status.stuck_sensors.map((name) => `${name} stuck`),
        ],
        3,
      );
    case "unfamiliar":
      return "Conditions not seen before";
    case "warming_up":
      return warmUp(status);
  }
}

function remarks(status) {
  const shown = [
    finding(status),
    status.episode?.resting && tag("Resting"),
    status.episode?.acknowledged && tag("Acknowledged"),
    status.episode?.owner && tag(status.episode.owner),
    status.trend?.near_limit && tag("Near a limit"),
    status.fit_error && tag("Fit failed"),
    status.calibration?.holding === false && tag("Calibration not holding"),
    ...modeTags(status),
  ].filter(Boolean);
  return shown.length > 0 && h("div.row", shown);
}

const COLUMNS = [
  ["Asset", (status) => h("a", { href: assetLink(status.asset) }, status.asset)],
  ["State", (status) => badge(status.concern)],
  ["Finding", remarks, "long break"],
  [
    "Labels",
    (status) => [status.group, ...Object.values(status.labels ?? {})].filter(Boolean).join(" · "),
    "hint minor",
  ],
  ["p-value", (status) => !status.error && pValue(status.p_value), "number"],
  ["Last reading", (status) => !status.error && ago(status.last_seen), "number"],
];
