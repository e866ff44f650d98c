// One stay on a view: its requests, its polling, and the notice shown when they fail.

import { Refusal, request } from "./api.js";
import { focusMark, restoreFocus } from "./focus.js";

// A slow answer is asked for less often, so that one page takes a small share of the service.
const PAUSE_FACTOR = 8;
const LONGEST_PAUSE = 30_000;
const PATIENCE = 5000;

export const main = document.querySelector("main");
const notice = document.getElementById("trouble");

export class Visit {
  #leaving = new AbortController();
  #polls = [];
  #troubles = new Map(); // by poll, so that one that works does not hide one that fails
  #focus = focusMark(main);
  #onRefusal;
  signal = this.#leaving.signal;
  shown = false;

  /** `onRefusal` returns true if it has dealt with an error. */
  constructor(onRefusal) {
    this.#onRefusal = onRefusal;
    notice.replaceChildren();
  }

  leave = () => this.#leaving.abort();
  get = (path, query, options) => request("GET", path, { query, signal: this.signal, ...options });
  refresh = () => Promise.all(this.#polls.map((poll) => poll()));

  show(title, ...elements) {
    this.signal.throwIfAborted();
    this.shown = true;
    document.title = `${title} · Tailchain`;
    main.replaceChildren(...elements.filter(Boolean));
    if (this.#focus) restoreFocus(main, this.#focus);
  }

  /** Loads and draws now, then again after each pause. */
  async live(load, draw, pause = 2000) {
    let timer,
      latest = 0;
    const once = async () => {
      const turn = ++latest,
        started = performance.now(),
        current = () => turn === latest && !this.signal.aborted;
      clearTimeout(timer);
      const slow = new Refusal(0, "the service is slow to answer");
      const late = setTimeout(() => current() && this.fail(slow, poll), PATIENCE);
      try {
        const loaded = await load();
        if (!current()) return;
        draw(loaded);
        this.#tell(poll, null);
      } catch (error) {
        if (current()) throw error;
      } finally {
        clearTimeout(late);
        const wait = Math.min(
          Math.max(pause, PAUSE_FACTOR * (performance.now() - started)),
          this.#troubles.has(poll) ? PATIENCE : LONGEST_PAUSE,
        );
        if (current()) timer = setTimeout(() => document.hidden || poll(), wait);
      }
    };
    const poll = () => this.signal.aborted || once().catch((error) => this.fail(error, poll));
    this.#polls.push(poll);
    await once();
    this.signal.throwIfAborted();
  }

  fail(error, source) {
    if (this.signal.aborted || this.#onRefusal(error)) return;
    if (error.status === undefined) reportError(error);
    const stale = this.shown ? " What you see may be out of date." : "";
    this.#tell(source, `${error.message}${stale} Trying again.`);
  }

  #tell(source, trouble) {
    this.#troubles[trouble ? "set" : "delete"](source, trouble);
    const [text = ""] = this.#troubles.values();
    if (notice.textContent !== text) notice.textContent = text;
  }
}
