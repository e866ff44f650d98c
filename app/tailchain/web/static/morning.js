// The morning's list: what needs a person, the most pressing first.

import { actionButton, assignButton } from "./actions.js";
import { h, hint, longTable, update } from "./dom.js";
import { assetLink, assignment, count, duration, episodeLink, number, tag, timeToAct, whole } from "./format.js";
import { sparkline } from "./sparkline.js";

// The label and tone of each reason.
const REASONS = {
  critical: ["Critical", "critical"],
  near_limit: ["Near a limit", "warning"],
  worsening: ["Worsening", "warning"],
  new: ["New", "warning"],
  unanswered: ["Unanswered", "notice"],
  unwatched: ["Data problem", "notice"],
  in_hand: ["In hand", "quiet"],
};

export async function morningView(visit) {
  const summary = hint();
  const columns = [...COLUMNS, ["Answer", (need) => h("div.row", answers(visit, need)), "answers"]];
  const [waiting, inHand] = [longTable(columns), longTable(columns)];
  const quiet = h("p.lead");
  const first = h("section.card.morning", quiet, waiting.element);
  const second = h("section.card.morning", h("h2", "In hand, or muted"), inHand.element);

  function draw({ assets, warming_up: warming, needs }) {
    const handled = needs.filter((need) => need.reasons[0] === "in_hand");
    const open = needs.slice(0, needs.length - handled.length);
    waiting.draw(open);
    inHand.draw(handled);
    second.hidden = !handled.length;
    quiet.hidden = open.length > 0;
    update(
      quiet,
      assets
        ? `Nothing ${handled.length ? "else " : ""}needs a person.`
        : ["There are no assets yet. ", h("a", { href: "#/add" }, "Add one"), "."],
    );
    update(
      summary,
      open.length > 0 &&
        `${whole(open.length)} of ${count(assets, "asset")} ${open.length === 1 ? "needs" : "need"} a person. `,
      warming > 0 && `${count(warming, "asset")} cannot be judged until warmed up. `,
      needs.some((need) => need.size) && "Sizes are multiples of the threshold.",
    );
  }

  await visit.live(() => visit.get("v1/morning"), draw, 5000);
  visit.show("Morning list", h("div.stack.tight", h("h1", "Morning list"), summary), first, second);
}

function why({ reasons: [first, ...others] }) {
  const [label, tone] = REASONS[first];
  const more = others.filter((reason) => reason !== "in_hand").map((each) => tag(REASONS[each][0]));
  return h("div.row", h(`span.badge.${tone}`, label), more);
}

function what(need) {
  const { asset, about, sensor, value, expected, episode, trend } = need;
  if (about === "input") return need.unwatched;
  const side = value === null ? "" : value > expected ? " high" : " low";
  const href = {
    episode: episodeLink(asset, episode),
    drift: assetLink(asset),
    trend: assetLink(asset, "/trends"),
  }[about];
  const when = { episode: "At its peak ", drift: "Drifted to ", trend: "Now " }[about];
  return [
    h("a", { href }, sensor ? sensor + side : "Drifting"),
    about === "episode" && need.over && [" ", tag("Alarm now off")],
    value === null
      ? about === "episode" && hint("The episode's peak was in another sensor")
      : hint(`${when}${number(value, expected)}, expected ${number(expected, value)}`),
    trend?.days_to_limit && hint(timeToAct(trend)),
    need.unwatched && hint(need.unwatched),
    assignment(need) && hint(assignment(need)),
  ];
}

function smallTrend({ asset, trend }) {
  const line = trend && sparkline(trend.series);
  return (
    line &&
    h("a.trend", { href: assetLink(asset, "/trends") }, line, h("span.hint", trend.sensor))
  );
}

function answers(visit, need) {
  const { asset, about, episode: id, reasons } = need;
  if (about === "drift") return actionButton(visit, asset, "accept_drift");
  const options = { target: { episode: id }, about: `${asset}, episode ${id}` };
  return [
    about === "episode" &&
      reasons[0] !== "in_hand" &&
      actionButton(visit, asset, "acknowledge", options),
    id && assignButton(visit, { ...need, id }),
  ];
}

const COLUMNS = [
  ["Asset", (need) => h("a", { href: assetLink(need.asset) }, need.asset)],
  ["Why", why],
  ["What", what, "long"],
  ["Age", (need) => need.age_seconds !== null && duration(need.age_seconds), "number"],
  ["Size", (need) => need.size !== null && `${number(need.size)} ×`, "number"],
  ["Trend", smallTrend],
];
