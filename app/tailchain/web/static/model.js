// An asset's model: what it holds, whether it keeps its promise, and how it was fitted.

import { assetPath, pagePath } from "./api.js";
import { placeCharts, plotsFor } from "./charts.js";
import { button, card, facts, h, hint, table, update } from "./dom.js";
import {
  count,
  duration,
  moment,
  number,
  percent,
  some,
  spaced,
  timeText,
  whole,
} from "./format.js";
import { calibrationFact } from "./tables.js";

const DIAGNOSTICS_TIMEOUT = 300_000;

export function modelTab(visit, asset) {
  const [top, progress, details] = [
    h("section.card"),
    h("div.row", { role: "status" }),
    h("div.stack"),
  ];
  const plots = plotsFor(visit);
  let shown, busy, problem;

  async function diagnose() {
    [busy, problem] = [true, null];
    update(progress, hint("Working out the diagnostics. This takes a few seconds."));
    try {
      const path = pagePath(asset, "/diagnostics");
      const found = await visit.get(path, null, { timeout: DIAGNOSTICS_TIMEOUT });
      details.replaceChildren(
        fitCard(found, plots),
        chainsCard(found, plots),
        sweepCard(found, plots),
      );
      plots.prune();
      shown = found.model_version;
    } catch (error) {
      problem = error.message;
    }
    busy = false;
    visit.refresh();
  }

  function draw(status, settings) {
    const { model, model_version: version } = status;
    update(top, model ? summary(status, settings.effective) : hint("There is no model yet."));
    if (!model || busy) return;
    if (problem) update(progress, h("p.error", problem), button("Try again", diagnose));
    else if (!shown) diagnose();
    else
      update(
        progress,
        hint(`The diagnostics below are of version ${shown}.`),
        shown !== version && button("Update", diagnose),
      );
  }

  const load = () => visit.get(assetPath(asset, "/settings"));
  return { elements: [top, progress, details], load, draw };
}

function summary({ model, model_version: version, calibration, fit_due: due }, { k, metric }) {
  return facts(
    [
      "Version",
      whole(version),
      `Fitted ${duration(model.age_seconds)} ago${due ? ". A refit is due" : ""}`,
    ],
    calibrationFact(calibration),
    [
      "Reference",
      count(model.reference_rows, "reading"),
      `${count(model.sensors.length, "sensor")}, ${percent(model.window_fill)} full, over ${duration(model.window_seconds)}`,
    ],
    model.kinds.length > 0 && [
      "Not plain values",
      count(model.kinds.length, "sensor"),
      some(model.kinds.map(({ sensor, kind }) => `${sensor} (${spaced(kind)})`), 12),
    ],
    ["Neighbour", `k = ${k}`, `By ${metric} distance`],
    [
      "Distribution",
      spaced(model.family),
      model.family_r2 === null ? "With a fitted tail" : `QQ R² ${model.family_r2.toFixed(4)}`,
    ],
    [
      "Chains",
      whole(model.chains.count),
      `${count(model.chains.outliers, "reading")} in none, γ\u00a0=\u00a0${number(model.chains.gamma)}`,
    ],
  );
}

function fitCard({ family, fits, fit_charts: charts }, plots) {
  const source =
    family === "empirical"
      ? "No family below predicts their tail well enough, so p-values come from the distances themselves, with a fitted Pareto tail."
      : "P-values come from a family that predicts their tail well, which need not have the best R².";
  return card(
    "Fit",
    hint(`Distances of healthy readings that were held out of the reference. ${source}`),
    placeCharts(h("div.charts.square"), charts, plots),
    fits.length > 0 &&
      table(
        fits,
        [
          ["Family", (fit) => (fit.in_use ? h("strong", `${fit.family} (in use)`) : fit.family)],
          ["QQ R²", (fit) => fit.r2, "number"],
          ["Parameters", (fit) => fit.parameters, "long"],
        ],
        true,
      ),
  );
}

function chainsCard({ map, map_sensors: sensors, chains }, plots) {
  const readout = h("p.hint.readout", "Point at a dot for its time and its values.");
  plots.readPointsInto(readout, sensors, timeText);
  return card(
    "Chains",
    hint(
      "A reference reading joins a chain if its link is at most γ times the chain's mean link. Links are measured in every sensor, so one that looks short here may be long.",
    ),
    placeCharts(h("div.charts.map"), [map], plots),
    readout,
    table(
      chains,
      [
        ["Chain", (chain) => h("strong", `Chain ${chain.number}`)],
        ["Readings", (chain) => whole(chain.size), "number"],
        ["Seen", (chain) => [moment(chain.first), " to ", moment(chain.last)], "long"],
        ["Nine in ten have", (chain) => chain.typical, "long"],
      ],
      true,
    ),
  );
}

const sweepCard = ({ sweep }, plots) =>
  card(
    "Other values of k",
    hint("Chains have a k of their own. The k in the settings is for distances and p-values."),
    placeCharts(h("div.charts.square"), [sweep], plots),
  );
