// The charts of an asset or an episode. Plotly is large, so it loads only when they are shown.

import { button, h, hint, toast, update } from "./dom.js";
import { count } from "./format.js";
import { searchBox } from "./forms.js";
import { Plots } from "./plot.js";

let loading;

function loadPlotly() {
  return (loading ??= new Promise((onload, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The chart library could not be loaded."));
    };
    document.head.append(h("script", { src: "static/plotly.min.js", onload, onerror }));
  }));
}

export function plotsFor(visit, zone = "local") {
  const plots = new Plots(zone);
  visit.signal.addEventListener("abort", () => setTimeout(() => plots.close(), 1000));
  return plots;
}

/** Gives `grid` a figure for each chart. The captions need not wait for the library. */
export function placeCharts(grid, charts, plots) {
  while (grid.children.length > charts.length) grid.lastChild.remove();
  charts.forEach((chart, at) => {
    const figure =
      grid.children[at] ??
      grid.appendChild(h("figure", h("figcaption"), h("div.plot", { "aria-hidden": "true" })));
    update(figure.firstChild, h("strong", chart.title), h("span.hint", chart.caption));
    plots.show(figure.lastChild, chart.figure);
  });
  if (!window.Plotly)
    loadPlotly().then(
      () => plots.redraw(),
      (error) => toast(error.message),
    );
  return grid;
}

export const key = (kinds) =>
  Object.entries(kinds).map(([kind, name]) => h("span", { class: kind }, name));

/** A search box and a pager, which keep `query` up to date. */
export function sensorFinder(visit) {
  const query = { search: "", page: 0 },
    pager = h("div.row");
  const turn = (change) => {
    Object.assign(query, change);
    visit.refresh();
  };
  const search = searchBox("Find a sensor", "Find a sensor", "", (text) =>
    turn({ search: text, page: 0 }),
  );
  const element = h("div.row.spread", search, pager);

  function draw(found, pages) {
    element.hidden = pages === 1 && !query.search;
    const step = (by) => () => turn({ page: (query.page + by + pages) % pages });
    const where = hint(
      `${count(found, "sensor")}, page ${Math.min(query.page + 1, pages)} of ${pages}`,
    );
    update(pager, where, pages > 1 && [button("Previous", step(-1)), button("Next", step(1))]);
  }

  return { query, element, draw };
}

/** Gives the elements at once, with `load` and `draw` for the view's one poll. */
export function chartCards(visit, path, emptyText) {
  const plots = plotsFor(visit),
    finder = sensorFinder(visit);
  const [scores, sensors] = [h("div.charts"), h("div.charts.sensors")];
  const [shading, caption] = [h("div.key"), hint()];
  const scoreCard = h(
    "section.card",
    h("div.row.spread", h("h2", "Over time"), shading),
    scores,
    caption,
  );
  const sensorCard = h(
    "section.card",
    { hidden: true },
    h(
      "div.row.spread",
      h("h2", "Sensors"),
      h("div.key", key({ measured: "Measured", expected: "Expected from the other sensors" })),
    ),
    finder.element,
    sensors,
  );

  function draw({ charts, sensors_found: found, pages }) {
    const drawn = charts.scores.length + charts.sensors.length > 0;
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const zooming = h("span.with-mouse", " Drag to zoom, double-click to go back.");
    update(caption, drawn ? [`${charts.caption} Times are in ${zone}.`, zooming] : emptyText);
    update(shading, key(charts.key));
    sensorCard.hidden = !charts.sensors.length && !finder.query.search;
    finder.draw(found, pages);
    placeCharts(scores, charts.scores, plots);
    placeCharts(sensors, charts.sensors, plots);
    if (visit.shown) plots.prune(); // until then, none is in the document
  }

  return { elements: [scoreCard, sensorCard], load: () => visit.get(path, finder.query), draw };
}
