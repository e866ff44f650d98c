// Tables and sentences that several views share.

import { card, h, hint, table } from "./dom.js";
import {
  assignment,
  badge,
  count,
  duration,
  episodeLink,
  moment,
  moves,
  number,
  percent,
  some,
} from "./format.js";

export function verdict(episode) {
  if (episode.verdict)
    return episode.verdict === "fault" ? "Confirmed fault" : "Accepted as normal";
  if (episode.standing) return "Standing change";
  if (episode.acknowledged) return "Acknowledged";
  return episode.owner || episode.work_order ? "Assigned" : "Not reviewed";
}

export const lasted = ({ start, end, resting }) =>
  end ? duration((new Date(end) - new Date(start)) / 1000) : `Still open${resting ? ", resting" : ""}`;

/** What an episode's rest or lapse means, if it has one. */
function progress({ resting, quiet_since: since, standing, verdict }) {
  if (resting)
    return [
      "Its alarm has been off since ",
      moment(since),
      ". It stays open until its sensors have been healthy for 12 hours of running.",
    ];
  return (
    standing &&
    !verdict &&
    "Nobody answered it, so it was learnt as a standing change. It shows as drift until it is mended or accepted."
  );
}

/** Such as "flow low at its peak; also vibration". */
export function blamed({ contributors, sensors }) {
  const others = sensors.filter((name) => !contributors.some((part) => part.sensor === name));
  if (!contributors.length) return some(others);
  return moves(contributors) + (others.length ? ` at its peak; also ${some(others, 3)}` : "");
}

const review = (episode) => [
  verdict(episode),
  [episode.past && "Found in a backlog", episode.note, assignment(episode)].map((text) => text && hint(text)),
];

export function episodeTable(episodes, withAsset = false) {
  const name = (each) => (withAsset ? `${each.asset} #${each.id}` : `Episode ${each.id}`);
  return table(episodes, [
    ["Episode", (each) => h("a", { href: episodeLink(each.asset, each.id) }, name(each))],
    ["Severity", (each) => badge(each.severity)],
    ["Started", (each) => moment(each.start)],
    ["Lasted", lasted],
    ["Sensors", blamed, "long"],
    ["Review", review, "long"],
  ]);
}

export function differenceTable(parts, valueName, expectedName) {
  const share = (part) => [
    h("progress.share", { value: part.share, "aria-hidden": "true" }),
    ` ${percent(part.share)}`,
  ];
  return table(
    parts,
    [
      ["Sensor", (part) => h("strong", part.sensor)],
      ["Share", share, "long"],
      [valueName, (part) => number(part.value, part.expected), "number"],
      [expectedName, (part) => number(part.expected, part.value), "number"],
    ],
    true,
  );
}

export function rejectionsCard(total, latest) {
  const columns = [
    ["Time", (each) => moment(each.time)],
    ["Source", (each) => each.source],
    ["Reason", (each) => each.reason, "long"],
  ];
  return (
    total > 0 &&
    card(
      "Rejected input",
      hint(`${count(total, "rejection")} in all. The latest:`),
      table(latest, columns, true),
    )
  );
}

/** `undoButton` makes the button for an entry, where there should be one. */
export function logTable(asset, log, undoButton) {
  const what = (entry) =>
    entry.episode && location.hash !== episodeLink(asset, entry.episode)
      ? h("a", { href: episodeLink(asset, entry.episode) }, entry.summary)
      : entry.summary;
  return table(
    log,
    [
      ["Time", (entry) => moment(entry.time)],
      ["Action", what, "long"],
      ["Note", (entry) => entry.note, "long"],
      ...(undoButton ? [["Undo", (entry) => (entry.undone ? "Undone" : undoButton(entry))]] : []),
    ],
    true,
  );
}

/** What is wrong now, if the alarm is on, and then what was wrong at its peak. */
export const headline = ({ episode, now, peak }) =>
  h(
    "div.lead",
    [now, peak, progress(episode)].map((text) => text && h("p", text)),
  );

export function calibrationFact({ holding, small_p_share: share }) {
  const seen = share === null ? "" : `${percent(share, 1)} of readings have p < 0.01; 1% promised`;
  return [
    "Calibration",
    holding === null ? "Too early" : holding ? "Holding" : "Not holding",
    seen,
  ];
}
