// A small line of a deviation over time, with its zero marked.

const [WIDTH, HEIGHT, EDGE] = [96, 28, 2];

function drawing(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
  element.append(...children);
  return element;
}

/** Null values are passed over. It gives nothing for fewer than two points. */
export function sparkline(series) {
  const points = [...series.entries()].filter(([, value]) => value !== null);
  if (points.length < 2) return null;
  const values = points.map(([, value]) => value);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const x = (at) => EDGE + ((WIDTH - 2 * EDGE) * at) / (series.length - 1);
  const y = (value) => EDGE + ((HEIGHT - 2 * EDGE) * (high - value)) / (high - low || 1);
  return drawing(
    "svg",
    { class: "sparkline", width: WIDTH, height: HEIGHT, "aria-hidden": true },
    drawing("line", { x2: WIDTH, y1: y(0), y2: y(0) }),
    drawing("polyline", { points: points.map(([at, value]) => [x(at), y(value)]).join(" ") }),
  );
}
