// The fleet's episodes, and one episode explained.

import { reviewButtons, undoButton } from "./actions.js";
import { assetPath, download, pagePath } from "./api.js";
import { chartCards } from "./charts.js";
import { button, card, facts, h, hint, update } from "./dom.js";
import { assetLink, assignment, badge, moment, number, pValue, some, tag } from "./format.js";
import { searchBox } from "./forms.js";
import { differenceTable, episodeTable, headline, lasted, logTable, verdict } from "./tables.js";

const LISTED = 200;
const KINDS = {
  all: "All episodes",
  open: "Still open",
  critical: "Critical",
  unreviewed: "Not reviewed",
  fault: "Confirmed faults",
  normal: "Accepted as normal",
};

// Kept while the user looks at an episode and comes back.
const chosen = { only: "all", search: "" };

export async function episodesView(visit) {
  const list = h("section.card");
  let most = LISTED;
  const choose = (change) => {
    Object.assign(chosen, change);
    visit.refresh();
  };
  const search = searchBox("Search episodes", "Asset, sensor, owner or note", chosen.search, (text) =>
    choose({ search: text }),
  );
  const kind = h(
    "select",
    { "aria-label": "Show", onchange: () => choose({ only: kind.value }) },
    Object.entries(KINDS).map(([value, name]) =>
      h("option", { value, selected: value === chosen.only }, name),
    ),
  );
  const more = () => {
    most += LISTED;
    visit.refresh();
  };
  const none = () =>
    chosen.search || chosen.only !== "all" ? "No episode matches." : "No asset has had an episode.";
  const draw = (episodes) =>
    update(
      list,
      hint(episodes.length ? "The open ones first, then the newest." : none()),
      episodes.length > 0 && episodeTable(episodes.slice(0, most), true),
      episodes.length > most && h("div.row", button("Show more", more)),
    );
  const load = () => visit.get("v1/episodes", { ...chosen, limit: most + 1, open_first: true });
  await visit.live(load, draw, 5000);
  const save = button("Export as CSV", () => download("v1/episodes.csv", "episodes.csv"));
  visit.show(
    "Episodes",
    h("div.row.spread", h("h1", "Episodes"), save),
    h("div.row", search, kind),
    list,
  );
}

export async function episodeView(visit, asset, id) {
  const [heading, top, bottom] = [h("div.stack.tight"), h("div.stack"), h("div.stack")];
  const charts = chartCards(
    visit,
    pagePath(asset, `/episodes/${id}/charts`),
    "Its readings are no longer kept. Only the latest episodes and the latest confirmed faults keep theirs.",
  );

  function draw([charted, log]) {
    const { episode, alike } = charted.finding;
    const title = h(
      "div.row",
      h("h1", `Episode ${id}`),
      badge(episode.severity),
      tag(verdict(episode)),
      episode.past && tag("Found in a backlog"),
    );
    const own = log.filter((entry) => entry.episodes.includes(episode.id));
    const verdicts = own.filter((entry) => entry.action !== "assign");
    const label = `Undo the ${episode.verdict === "fault" ? "confirmation" : "acceptance"}`;
    const undo = undoButton(visit, asset, verdicts.find((entry) => entry.undoable), label);
    const finding = h(
      episode.verdict === "normal" ? "section.card" : `section.card.${episode.severity}`,
      headline(charted.finding),
      episode.note && h("p", h("strong", "Note: "), episode.note),
      assignment(episode) && h("p", assignment(episode)),
      h("div.row", reviewButtons(visit, charted.finding), undo),
    );
    const similar = alike.length
      ? card("Earlier faults that looked alike", episodeTable(alike))
      : hint("No earlier confirmed fault of this asset looked like this one.");
    const table = logTable(asset, own, (entry) => undoButton(visit, asset, entry));
    update(heading, h("p", h("a", { href: assetLink(asset) }, asset)), title);
    update(top, finding, h("div.pair", sensorsCard(episode), timingCard(episode)), similar);
    update(bottom, own.length > 0 && card("Action log", table));
    charts.draw(charted);
  }

  const load = () => Promise.all([charts.load(), visit.get(assetPath(asset, "/actions"))]);
  await visit.live(load, draw, 5000);
  visit.show(`${asset}, episode ${id}`, heading, top, ...charts.elements, bottom);
}

function sensorsCard({ contributors, sensors }) {
  const others = sensors.filter((name) => !contributors.some((part) => part.sensor === name));
  return card(
    "Responsible sensors",
    contributors.length > 0 && differenceTable(contributors, "At the peak", "Expected"),
    others.length > 0 && hint(`At other times in the episode: ${some(others, 12)}.`),
  );
}

function timingCard(episode) {
  return card(
    "When and how far",
    facts(
      ["Lasted", lasted(episode), ["From ", moment(episode.start)]],
      ["Peak over threshold", `${number(episode.peak_level)} ×`, ["At ", moment(episode.peak_time)]],
      ["Peak p-value", pValue(episode.peak_p_value), `Distance ${number(episode.peak_distance)}`],
    ),
  );
}
