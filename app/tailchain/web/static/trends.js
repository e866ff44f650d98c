// An asset's trends: each sensor by the day, against what its baseline expects.

import { assetPath, download, pagePath } from "./api.js";
import { key, placeCharts, plotsFor, sensorFinder } from "./charts.js";
import { button, h, hint, update } from "./dom.js";
import { assetLink } from "./format.js";

const PAUSE = 20_000;
const LINES = { measured: "Actual", expected: "Expected under the baseline" };

export function trendsTab(visit, asset) {
  const plots = plotsFor(visit, "UTC"),
    finder = sensorFinder(visit);
  const [marks, about, list] = [h("div.key"), hint(), h("div.stack")];
  const save = button("Download CSV", () =>
    download(assetPath(asset, "/trends.csv"), `${asset}-trends.csv`),
  );
  const top = h("section.card", h("div.row.spread", h("h2", "Trends"), save), about, marks);
  top.append(finder.element);

  function draw(status, { drawn, sensors_found: found, pages }) {
    const link = (href, text) => h("a", { href }, text);
    const siblings = status.group && [
      " Compare it with ",
      link(`#/groups/${encodeURIComponent(status.group)}`, "its siblings"),
      ".",
    ];
    const empty = !found && !finder.query.search;
    const advice = [
      "“Lately” is the mean of up to seven days, in UTC. Give a sensor a limit in the ",
      link(assetLink(asset, "/settings"), "settings"),
      " to learn when it will be reached.",
    ];
    update(about, empty ? "Trends begin once the asset has a model." : advice, siblings);
    update(marks, !empty && key({ ...LINES, ...drawn.key }));
    save.hidden = empty;
    finder.draw(found, pages);
    while (list.children.length > drawn.sensors.length) list.lastChild.remove();
    drawn.sensors.forEach(({ sensor, verdict, tone, text, charts }, at) => {
      const card =
        list.children[at] ??
        list.appendChild(h("section.card", h("div.row"), h("p"), h("div.charts.sensors")));
      const [heading, words, grid] = card.children;
      update(heading, h("h2", sensor), h(`span.badge.${tone}`, verdict));
      update(words, text);
      placeCharts(grid, charts, plots);
    });
    if (visit.shown) plots.prune();
  }

  const load = () => visit.get(pagePath(asset, "/trends"), finder.query);
  return { elements: [top, list], load, draw, pause: PAUSE };
}
