for (const group of document.querySelectorAll("[data-charts]")) {
  const plots = new Plots("UTC");
  const readout = group.querySelector("[data-sensors]");
  if (readout)
    plots.readPointsInto(readout, JSON.parse(readout.dataset.sensors), (line) => `Line ${line}`);
  for (const element of group.querySelectorAll(".plot")) {
    plots.show(element, JSON.parse(element.nextElementSibling.textContent));
  }
}

// Paper cannot be unfolded. Capturing puts this ahead of the drawing of the charts.
let folded = [];
const unfold = () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const each of folded) each.open = true;
};
addEventListener("beforeprint", unfold, { capture: true });
addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)));
