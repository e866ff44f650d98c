// An asset's overview: what is wrong now, its charts, and how well it is being watched.

import { actionButton, reviewButtons } from "./actions.js";
import { fileAdvice, fileNotes } from "./add.js";
import { assetPath, pagePath } from "./api.js";
import { chartCards } from "./charts.js";
import { button, card, facts, h, hint, table, update } from "./dom.js";
import {
  ago,
  assetLink,
  assignment,
  count,
  duration,
  episodeLink,
  moment,
  moves,
  number,
  percent,
  pValue,
  sentence,
  some,
  timeText,
  timeToAct,
  warmUp,
  whole,
} from "./format.js";
import {
  calibrationFact,
  differenceTable,
  episodeTable,
  headline,
  rejectionsCard,
  verdict,
} from "./tables.js";

const EPISODES_AT_FIRST = 8;
const UNWATCHED = { stopped: "Stopped", delayed: "Not paging yet" };
const BUDGETS = {
  holding: "Within the budget",
  exceeded: "Over the budget",
  not_yet_verified: "Budget not yet verified",
};

export function overviewTab(visit, asset) {
  const [top, bottom] = [h("div.stack"), h("div.stack")];
  let most = EPISODES_AT_FIRST;
  const charts = chartCards(visit, pagePath(asset, "/charts"), "No live readings yet.");

  // The charts bring the latest episodes only.
  const load = () =>
    Promise.all([charts.load(), most > EPISODES_AT_FIRST && visit.get(assetPath(asset, "/episodes"))]);

  function draw(status, [charted, all]) {
    const { finding } = charted;
    const episodes = all ? all.sort((a, b) => !b.end - !a.end) : charted.episodes;
    const showAll = () => {
      most = Infinity;
      visit.refresh();
    };
    const list = episodes.length ? episodeTable(episodes.slice(0, most)) : hint("None so far.");
    const more =
      episodes.length > most && h("div.row", button("Show all", showAll));
    update(
      top,
      finding && alarmCard(visit, finding),
      notices(status),
      h("section.card", summary(status)),
    );
    update(
      bottom,
      card("Episodes", list, more),
      modeCards(visit, status, episodes),
      suspectsCard(visit, status),
      h("div.pair", driftCard(visit, status), falseAlarmCard(status)),
      overhaulCard(status),
      rejectionsCard(status.rejected_total, status.rejections),
    );
    charts.draw(charted);
  }

  return { elements: [top, ...charts.elements, bottom], load, draw, pause: 3000 };
}

function alarmCard(visit, finding) {
  const { episode } = finding;
  const link = h("a", { href: episodeLink(episode.asset, episode.id) }, `Episode ${episode.id}`);
  const about = h(
    "p",
    link,
    " has been open since ",
    moment(episode.start),
    `. ${verdict(episode)}.`,
  );
  const words = h("div.stack.tight", headline(finding), about, assignment(episode) && h("p", assignment(episode)));
  return h(`section.card.${episode.severity}`, words, h("div.row", reviewButtons(visit, finding)));
}

function notices(status) {
  const notice = (title, ...rest) =>
    h("section.card.notice", h("div.stack.tight", h("h2", title), h("p", ...rest)));
  const held = Object.entries(status.held_seconds)
    .filter(([, age]) => age > 0)
    .map(([name, age]) => `${name} (${duration(age)} old)`);
  const unwatched = Object.entries(status.unwatched_sensors).map(
    ([name, reason]) => `${name} (${reason})`,
  );
  return [
    status.state === "warming_up" &&
      (status.run_in_seconds > 0
        ? notice("Running in", warmUp(status), ". Then it warms up, and scoring starts again.")
        : notice("Warming up", warmUp(status), ". Scoring starts with the first model.")),
    status.trend?.near_limit &&
      notice(
        "Near a limit",
        `${timeToAct(status.trend)}. `,
        h("a", { href: assetLink(status.asset, "/trends") }, "See its trend"),
      ),
    status.unknown_sensors.length > 0 &&
      notice(
        "Unknown sensors in the settings",
        `No reading has had ${some(status.unknown_sensors, 12)}, so naming that has no effect. This asset has ${some(status.sensors, 12)}.`,
      ),
    status.fit_error && notice("The last fit failed", status.fit_error),
    status.silent && notice("Silent", `The last reading arrived ${ago(status.last_seen)}.`),
    status.unwatched && notice(UNWATCHED[status.unwatched] ?? "Not watched", status.unwatched_reason),
    status.clock_fault &&
      notice(
        "Wrong clock",
        `The sender's clock ${status.clock_fault === "stepped" ? "has stepped back" : `is ${status.clock_fault}`}.`,
      ),
    status.state === "unfamiliar" &&
      notice(
        "Unfamiliar conditions",
        "The context sensors are at values not seen before, so the others are judged less surely.",
      ),
    status.missing_sensors.length > 0 &&
      notice(
        "Missing sensors",
        `No values from ${some(status.missing_sensors, 12)}. The rest are still scored.`,
      ),
    status.stuck_sensors.length > 0 &&
      notice(
        "Stuck sensors",
        `No change in ${some(status.stuck_sensors, 12)}. Check the instrument and its wiring.`,
      ),
    status.concern === "drift" &&
      notice(
        "Drifting",
        `It has moved well away from its pinned baseline: ${moves(status.model.drift_sensors)}.`,
      ),
    fileNotes.get(status.asset)?.length > 0 &&
      card(
        "How the history file was read",
        h(
          "div",
          fileNotes.get(status.asset).map((note) => hint(note)),
        ),
      ),
    fileAdvice.has(status.asset) &&
      card("Advice on the history", h("pre", fileAdvice.get(status.asset))),
    unwatched.length > 0 && hint(`Not watched: ${some(unwatched, 12)}.`),
    held.length > 0 && hint(`Held at their last value: ${some(held, 12)}.`),
  ];
}

function modeCards(visit, { asset, model }, episodes) {
  // A suggestion lasts until the next fit, which may be after its episodes were judged.
  const undecided = (mode) =>
    !episodes.some((each) => each.verdict && mode.episodes.includes(each.id));
  return model?.suggested_modes
    .filter(undecided)
    .map((mode) =>
      h(
        "section.card.notice",
        h("h2", "A possible new operating mode"),
        h(
          "p",
          `${count(mode.rows, "reading")} from episode ${mode.episodes.join(" and ")} form a steady group of their own. A lasting fault can too.`,
        ),
        differenceTable(mode.differences, "In this mode", "Expected"),
        h("div.row", actionButton(visit, asset, "accept_mode", { target: { mode: mode.id } })),
      ),
    );
}

function suspectsCard(visit, { asset, model }) {
  const include = ({ start, end }) =>
    actionButton(visit, asset, "include", {
      target: { start, end },
      about: `${asset}, ${timeText(start)} to ${timeText(end)}`,
    });
  const columns = [
    ["When", ({ start, end }) => [moment(start), " to ", moment(end)], "long"],
    ["Sensors", (span) => moves(span.differences), "long"],
    ["If it was healthy", include],
  ];
  return (
    model?.suspect_spans.length > 0 &&
    card(
      "History that was left out",
      hint("These spans looked like incidents, so they are not learnt."),
      table(model.suspect_spans, columns, true),
    )
  );
}

function summary(status) {
  const learning = {
    free: "Learns all it sees",
    protected: "Keeps faults out",
    frozen: "Learns nothing",
  }[status.learning];
  return facts(
    ["p-value", pValue(status.p_value), "Of the latest reading"],
    [
      "Distance",
      number(status.distance),
      status.in_chain !== null && (status.in_chain ? "In a healthy chain" : "In no healthy chain"),
    ],
    ["Last reading", ago(status.last_seen), `${whole(status.readings_total)} in all`],
    [
      "Episodes",
      whole(status.episodes_total),
      status.muted_until && ["Muted until ", moment(status.muted_until)],
    ],
    ["Learning", sentence(status.learning), learning],
  );
}

function driftCard(visit, { asset, model, drift, episode }) {
  if (model?.drift_level == null)
    return card("Drift", hint("Measured once a healthy baseline is pinned."));
  return card(
    "Drift",
    facts(
      ["From the pinned baseline", drift ? "Drifting" : "Steady"],
      ["Level", percent(model.drift_level), "100% is the threshold"],
    ),
    drift && differenceTable(model.drift_sensors, "Now", "Baseline"),
    drift && !episode && h("div.row", actionButton(visit, asset, "accept_drift")),
  );
}

function falseAlarmCard({ calibration }) {
  const watched = duration(calibration.months_watched * 30 * 86400);
  // A rate scaled up from a few minutes would say nothing.
  const rate =
    calibration.months_watched >= 1 / 30 ? number(calibration.measured_per_month) : "Too early";
  return card(
    "False alarms",
    facts(
      ["Promised a month", calibration.promised_per_month, BUDGETS[calibration.budget]],
      ["Measured a month", rate, `Watched for ${watched}`],
      calibration.time_in_alarm !== null && [
        "Time in alarm",
        percent(calibration.time_in_alarm, 1),
        "Confirmed faults aside",
      ],
      calibrationFact(calibration),
    ),
    hint("An episode counts as false until it is confirmed as a fault."),
  );
}

function overhaulCard({ model, warm_up_progress: progress }) {
  const changes = progress === 1 && model.overhaul_changes; // until then, the model is the old one
  return (
    changes &&
    card(
      "Against the earlier baseline",
      changes.length
        ? differenceTable(changes, "Now", "Before")
        : hint("It runs as it did before."),
    )
  );
}
