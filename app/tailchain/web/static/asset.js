// One asset: its heading and its tabs.

import { assetPath } from "./api.js";
import { card, h, hint, tabs, update } from "./dom.js";
import { assetLink, badge, modeTags, sentence, tag } from "./format.js";
import { modelTab } from "./model.js";
import { actionsTab, deleteButton } from "./operate.js";
import { overviewTab } from "./overview.js";
import { settingsTab } from "./settings.js";
import { trendsTab } from "./trends.js";

// A tab gives its elements, and may give `load`, `draw` and `pause` to stay live.
const TABS = {
  "": ["Overview", overviewTab],
  trends: ["Trends", trendsTab],
  model: ["Model", modelTab],
  actions: ["Actions and log", actionsTab],
  settings: ["Settings", settingsTab],
};

export async function assetView(visit, asset, tabName) {
  const first = await visit.get(assetPath(asset));
  if (first.concern === "damaged") {
    const advice = hint("Restore it from a backup, or delete it and start it again.");
    const remedy = h("div.row", deleteButton(asset));
    return visit.show(
      asset,
      h("div.row", h("h1", asset), badge("damaged")),
      card(sentence(first.error), advice, remedy),
    );
  }
  const tab = await TABS[tabName][1](visit, asset),
    heading = h("div.row");
  const load = () => Promise.all([visit.get(assetPath(asset)), tab.load?.()]);
  await visit.live(
    load,
    ([status, more]) => {
      const labels = Object.entries(status.labels ?? {}).map(([name, value]) =>
        tag(`${name}: ${value}`),
      );
      const group = status.group && tag(`group: ${status.group}`);
      update(heading, h("h1", asset), badge(status.concern), modeTags(status), group, labels);
      tab.draw?.(status, more);
    },
    tab.pause,
  );
  const links = Object.entries(TABS).map(([name, [label]]) => [
    label,
    assetLink(asset, name && `/${name}`),
  ]);
  visit.show(asset, heading, tabs("Asset", links), ...tab.elements);
}
