// Draws the figures made in Python. The replay report embeds this file, so it imports nothing.

const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false };

// Plotly knows no time zones: it shows the clock time that it is given.
export const utcClock = (time) => new Date(time).toISOString().slice(0, -1);
export const localClock = (time) => utcClock(time - new Date(time).getTimezoneOffset() * 60_000);

/** Charts that zoom together. Each is drawn only once it nears the screen. */
export class Plots {
  #figures = new Map();
  #inSight = new Set();
  #zoom = null;
  #clock;
  #watcher = new IntersectionObserver((changes) => this.#notice(changes), { rootMargin: "300px" });

  #sizer = new ResizeObserver((changes) => {
    for (const { target, contentRect } of changes) {
      if (target.data && contentRect.width) Plotly.Plots.resize(target);
    }
  });

  constructor(clock) {
    this.#clock = clock;
  }

  show(element, figure) {
    if (JSON.stringify(figure) === JSON.stringify(this.#figures.get(element))) return;
    this.#figures.set(element, figure);
    this.#watcher.observe(element);
    this.#sizer.observe(element);
    if (this.#inSight.has(element)) this.#draw(element);
  }

  /** Lets go of the charts that have left the document. */
  prune() {
    for (const element of this.#figures.keys()) {
      if (element.isConnected) continue;
      this.#watcher.unobserve(element);
      this.#sizer.unobserve(element);
      this.#figures.delete(element);
      this.#inSight.delete(element);
      Plotly.purge(element);
    }
  }

  #notice(changes) {
    for (const { target, isIntersecting } of changes) {
      this.#inSight[isIntersecting ? "add" : "delete"](target);
      if (isIntersecting) this.#draw(target);
    }
  }

  #zoomTo(range) {
    this.#zoom = range;
    for (const element of this.#inSight) this.#draw(element);
  }

  #draw(element) {
    if (!this.#figures.has(element)) return;
    const { data, layout } = structuredClone(this.#figures.get(element));
    const overTime = layout.xaxis?.type === "date";
    if (overTime) {
      const clock = (time) => (time === null ? null : this.#clock(time));
      for (const trace of data) trace.x = trace.x.map(clock);
      for (const label of layout.annotations ?? []) label.x = clock(label.x);
      layout.xaxis.range = this.#zoom?.slice() ?? layout.xaxis.range.map(clock);
    }
    delete layout.height;
    layout.font.family = getComputedStyle(element).fontFamily;
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // a finger scrolls
    const first = !element.data;
    Plotly.react(element, data, layout, overTime ? CONFIG : { ...CONFIG, doubleClick: "reset" });
    if (first && overTime) {
      element.on("plotly_doubleclick", () => this.#zoomTo(null));
      element.on("plotly_relayout", (change) => {
        const zoomed = Object.keys(change).some((name) => name.startsWith("xaxis.range"));
        if (zoomed) this.#zoomTo(element.layout.xaxis.range);
      });
    }
  }
}
