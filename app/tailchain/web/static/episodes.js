// The fleet's episodes, and one episode explained.

import { actionButton, nextToUndo, reviewButtons } from "./actions.js";
import { assetPath, download, pagePath } from "./api.js";
import { chartCards } from "./charts.js";
import { button, card, facts, h, hint, update } from "./dom.js";
import { assetLink, badge, moment, number, pValue, some, tag } from "./format.js";
import { differenceTable, episodeTable, lasted, logTable, verdict } from "./tables.js";

const LISTED = 200;

export async function episodesView(visit) {
  const list = h("section.card");
  const draw = (episodes) =>
    update(
      list,
      episodes.length ? episodeTable(episodes, true) : hint("No asset has had an episode."),
      episodes.length === LISTED && hint(`These are the latest ${LISTED}. The CSV has them all.`),
    );
  await visit.live(() => visit.get("v1/episodes", { limit: LISTED }), draw, 5000);
  const save = button("Export as CSV", () => download("v1/episodes.csv", "episodes.csv"));
  visit.show("Episodes", h("div.row.spread", h("h1", "Episodes"), save), list);
}

export async function episodeView(visit, asset, id) {
  const [heading, top, bottom] = [h("div.stack.tight"), h("div.stack"), h("div.stack")];
  let latest, sentence;
  const charts = chartCards(visit, pagePath(asset, `/episodes/${id}/charts`), {
    pause: 5000,
    emptyText:
      "Its readings are no longer kept. Only the latest episodes and the latest confirmed faults keep theirs.",
    onSentence(text) {
      sentence = text;
      draw(latest);
    },
  });

  function draw(loaded) {
    const [{ episode, alike }, log] = (latest = loaded);
    const title = h(
      "div.row",
      h("h1", `Episode ${id}`),
      badge(episode.severity),
      tag(verdict(episode)),
      episode.past && tag("Found in a backlog"),
    );
    const last = nextToUndo(log);
    const undo =
      last?.episode === episode.id &&
      actionButton(visit, asset, "undo", {
        label: "Undo the acceptance",
        about: `To undo: ${last.summary}`,
      });
    const finding = h(
      episode.verdict === "normal" ? "section.card" : `section.card.${episode.severity}`,
      h("p.lead", sentence ?? `Unusual: ${some(episode.sensors)}.`),
      episode.note && h("p", h("strong", "Note: "), episode.note),
      h("div.row", reviewButtons(visit, episode), undo),
    );
    const similar = alike.length
      ? card("Earlier faults that looked alike", episodeTable(alike))
      : hint("No earlier confirmed fault of this asset looked like this one.");
    const own = log.filter((entry) => entry.episode === episode.id);
    update(heading, h("p", h("a", { href: assetLink(asset) }, asset)), title);
    update(top, finding, h("div.pair", sensorsCard(episode), timingCard(episode)), similar);
    update(bottom, own.length > 0 && card("Action log", logTable(asset, own)));
  }

  await visit.live(
    () =>
      Promise.all([
        visit.get(assetPath(asset, `/episodes/${id}`), { snapshot: false }),
        visit.get(assetPath(asset, "/actions")),
      ]),
    draw,
    5000,
  );
  visit.show(`${asset}, episode ${id}`, heading, top, ...charts.elements, bottom);
  await charts.start();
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
      ["Peak", `${number(episode.peak_level)} × threshold`, ["At ", moment(episode.peak_time)]],
      ["Peak p-value", pValue(episode.peak_p_value), `Distance ${number(episode.peak_distance)}`],
    ),
  );
}
