// Draws the figures made in Python. The reports embed this file, so it imports nothing.

const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false };
const MINUTE = 60_000;
const TICK_STEPS = [
  1, 5, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 43_200, 129_600, 525_600,
];
const TICK_WIDTH = 90;

const utcClock = (time) => new Date(time).toISOString().slice(0, -1);
export const localOffset = (time) => -new Date(time).getTimezoneOffset() * MINUTE;
export const localClock = (time) => utcClock(time + localOffset(time));
const fromClock = (text) =>
  Date.parse(`${text.replace(" ", "T")}${"0000-01-01T00:00:00".slice(text.length)}Z`);

/** Such as "GMT+2". */
export const offsetName = (time) =>
  new Intl.DateTimeFormat("en", { timeZoneName: "shortOffset" })
    .formatToParts(time)
    .find((part) => part.type === "timeZoneName").value;

/** Charts that zoom together. Each is drawn only once it nears the screen, or is to be printed. */
export class Plots {
  #figures = new Map();
  #inSight = new Set();
  #zoom = null;
  #offset;
  #onPoint;
  #closing = new AbortController();
  #watcher = new IntersectionObserver((changes) => this.#notice(changes), { rootMargin: "300px" });
  #sizer = new ResizeObserver((changes) => {
    for (const { target } of changes) {
      if (target.data && target.layout.width !== target.clientWidth) this.#draw(target);
    }
  });

  /** `zone` is "UTC" or "local". */
  constructor(zone) {
    this.#offset = zone === "UTC" ? () => 0 : localOffset;
    const { classList } = document.documentElement,
      until = { signal: this.#closing.signal };
    // No script runs once the paper's layout is known, so the class gives that layout beforehand.
    const drawAll = () => {
      classList.add("printing");
      for (const element of this.#figures.keys()) this.#draw(element);
    };
    addEventListener("beforeprint", drawAll, until);
    const drawForScreen = () => {
      classList.remove("printing");
      this.redraw();
    };
    addEventListener("afterprint", drawForScreen, until);
  }

  show(element, figure) {
    if (JSON.stringify(figure) === JSON.stringify(this.#figures.get(element))) return;
    this.#figures.set(element, figure);
    this.#watcher.observe(element);
    this.#sizer.observe(element);
    if (this.#inSight.has(element)) this.#draw(element);
  }

  redraw() {
    for (const element of this.#inSight) this.#draw(element);
  }

  /** Plotly's own labels read markup, so sensors' names are shown outside the chart. */
  readPointsInto(element, sensors, placeText) {
    this.#onPoint = ({ points: [{ customdata }] }) => {
      if (!customdata) return;
      const [place, ...values] = customdata;
      const listed = sensors.map((name, at) => `${name} ${values[at]}`).join(", ");
      element.textContent = `${placeText(place)}: ${listed}`;
    };
  }

  /** Lets go of the charts that have left the document. */
  prune() {
    for (const element of this.#figures.keys()) {
      if (element.isConnected) continue;
      this.#watcher.unobserve(element);
      this.#sizer.unobserve(element);
      this.#figures.delete(element);
      this.#inSight.delete(element);
      if (element.data) Plotly.purge(element);
    }
  }

  close() {
    this.#closing.abort();
    this.prune();
  }

  #notice(changes) {
    for (const { target, isIntersecting } of changes) {
      this.#inSight[isIntersecting ? "add" : "delete"](target);
      if (isIntersecting) this.#draw(target);
    }
  }

  #zoomTo(range) {
    this.#zoom = range;
    this.redraw();
  }

  #draw(element) {
    if (!this.#figures.has(element) || !window.Plotly || !element.clientWidth) return;
    const { data, layout } = structuredClone(this.#figures.get(element));
    Object.assign(layout, { width: element.clientWidth, height: element.clientHeight });
    const overTime = layout.xaxis?.type === "date";
    if (overTime) this.#setClock(data, layout);
    layout.font.family = getComputedStyle(element).fontFamily;
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // a finger scrolls
    const first = !element.data;
    Plotly.react(element, data, layout, overTime ? CONFIG : { ...CONFIG, doubleClick: "reset" });
    if (!first) return;
    for (const event of ["plotly_hover", "plotly_click"])
      element.on(event, (found) => this.#onPoint?.(found));
    if (!overTime) return;
    element.on("plotly_doubleclick", () => this.#zoomTo(null));
    element.on("plotly_relayout", (change) => {
      const { xaxis, meta } = element.layout;
      if (Object.keys(change).some((name) => name.startsWith("xaxis.range")))
        this.#zoomTo(xaxis.range.map((text) => fromClock(text) - meta.shift));
    });
  }

  /** Plotly knows no time zones. One shift serves a whole chart, so that no hour is drawn twice. */
  #setClock(data, layout) {
    const shift = this.#offset(layout.xaxis.range[1]),
      range = this.#zoom ?? layout.xaxis.range;
    const shifted = (time) => (time === null ? null : utcClock(time + shift));
    if (data.some(({ x }) => x.some((time) => time !== null && this.#offset(time) !== shift))) {
      const ticks = localTicks(range, layout.width / TICK_WIDTH);
      const label = (time, end) => {
        const [day, clock] = localClock(time).slice(0, end).split("T");
        return `${clock} ${offsetName(time)}<br>${day}`;
      };
      layout.xaxis.tickvals = ticks.map(shifted);
      layout.xaxis.ticktext = ticks.map((time) => label(time, 16));
      layout.xaxis.tickangle = 0;
      layout.hovermode = "closest"; // the unified label would be headed by the shifted time
      for (const trace of data.filter((each) => each.hoverinfo !== "skip")) {
        trace.hovertext = trace.x.map((time) => (time === null ? "" : label(time, 19)));
        trace.hovertemplate = "%{y}<br>%{hovertext}";
      }
    }
    for (const trace of data) trace.x = trace.x.map(shifted);
    for (const label of layout.annotations ?? []) label.x = shifted(label.x);
    layout.xaxis.range = range.map(shifted);
    layout.xaxis.nticks = Math.max(Math.floor(layout.width / TICK_WIDTH), 3);
    layout.meta = { shift };
  }
}

/** At most so many moments that are round on the local clock, whichever offset it has. */
function localTicks([from, to], most) {
  const minutes = TICK_STEPS.find((each) => (to - from) / (each * MINUTE) < most - 0.5);
  const step = (minutes ?? TICK_STEPS.at(-1)) * MINUTE,
    shift = localOffset(to),
    ticks = [];
  for (let time = Math.ceil((from + shift) / step) * step - shift; time <= to; time += step)
    ticks.push(minutes > 60 ? time + shift - localOffset(time) : time);
  return ticks;
}
