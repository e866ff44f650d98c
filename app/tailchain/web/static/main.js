// Chooses the view for the address, and keeps it live.

import { addView } from "./add.js";
import { keepToken, Refusal, request, token } from "./api.js";
import { assetView } from "./asset.js";
import { h, hint } from "./dom.js";
import { episodesView, episodeView } from "./episodes.js";
import { fleetView } from "./fleet.js";
import { field, form } from "./forms.js";
import { groupsView, groupView } from "./groups.js";

const ROUTES = [
  [/^#?\/?$/, fleetView],
  [/^#\/add$/, addView],
  [/^#\/episodes$/, episodesView],
  [/^#\/groups$/, groupsView],
  [/^#\/groups\/([^/]+)$/, groupView],
  [/^#\/assets\/([^/]+)(?:\/(model|actions|settings))?$/, assetView],
  [/^#\/assets\/([^/]+)\/episodes\/(\d+)$/, episodeView],
];
// A slow answer is asked for less often, so that one page takes a small share of the service.
const PAUSE_FACTOR = 8;
const LONGEST_PAUSE = 30_000;
const PATIENCE = 15_000;

const main = document.querySelector("main");
const trouble = document.getElementById("trouble");
const signOut = document.getElementById("change-token");
let current;

/** One stay on a view. Leaving it ends its requests and its polling. */
class Visit {
  #leaving = new AbortController();
  #polls = [];
  signal = this.#leaving.signal;
  shown = false;

  leave = () => this.#leaving.abort();
  get = (path, query) => request("GET", path, { query, signal: this.signal });
  refresh = () => Promise.all(this.#polls.map((poll) => poll()));

  show(title, ...elements) {
    this.signal.throwIfAborted();
    this.shown = true;
    document.title = `${title} · Tailchain`;
    main.replaceChildren(...elements.filter(Boolean));
  }

  /** Loads and draws now, then again after each pause. */
  async live(load, draw, pause = 2000) {
    let timer,
      latest = 0;
    const once = async () => {
      const turn = ++latest,
        started = performance.now();
      clearTimeout(timer);
      const late = setTimeout(
        () => this.fail(new Refusal(0, "the service is slow to answer")),
        PATIENCE,
      );
      try {
        const loaded = await load();
        if (turn !== latest || this.signal.aborted) return;
        draw(loaded);
        trouble.replaceChildren();
      } finally {
        clearTimeout(late);
        const wait = Math.min(
          Math.max(pause, PAUSE_FACTOR * (performance.now() - started)),
          LONGEST_PAUSE,
        );
        if (turn === latest) timer = setTimeout(() => document.hidden || poll(), wait);
      }
    };
    const poll = () => this.signal.aborted || once().catch((error) => this.fail(error));
    this.#polls.push(poll);
    await once();
  }

  fail(error) {
    if (this.signal.aborted) return;
    if (error.status === 401 || error.status === 403) return askForToken(error);
    if (error.status === 404) return notFound(error.message);
    if (error.status === undefined) reportError(error);
    trouble.textContent = `${error.message} What you see may be out of date. Trying again.`;
  }
}

function begin() {
  current?.leave();
  trouble.replaceChildren();
  signOut.hidden = !token();
  return (current = new Visit());
}

function notFound(reason) {
  const back = h("a", { href: "#/" }, "Back to the fleet");
  begin().show("Not found", h("section.card.narrow", h("h1", "Not found"), h("p", reason), back));
}

function askForToken(error) {
  const fields = [
    field("Token", {
      name: "token",
      type: "password",
      required: true,
      autocomplete: "current-password",
    }),
    field("Remember on this device", { name: "remember", type: "checkbox" }),
  ];
  const enter = (values) => {
    keepToken(values.token.trim(), values.remember);
    route();
  };
  const why = hint("The read token lets you look. The operator's token also lets you act.");
  const refused =
    (token() || error.status === 403) && h("p.error", { role: "alert" }, error.message);
  keepToken(null);
  begin().show(
    "Sign in",
    h("section.card.narrow", h("h1", "Sign in"), why, refused, form(fields, "Sign in", enter)),
  );
  main.querySelector("input").focus();
}

async function route() {
  const visit = begin();
  for (const link of document.querySelectorAll(".masthead nav a")) {
    const section = location.hash.match(/^#\/(add|episodes|groups)/)?.[0] ?? "#/";
    link.ariaCurrent = link.hash === section ? "page" : null;
  }
  document.querySelector("dialog")?.close();
  const [pattern, view] = ROUTES.find(([pattern]) => pattern.test(location.hash)) ?? [];
  if (!view) return notFound("There is no such page.");
  try {
    await view(
      visit,
      ...location.hash
        .match(pattern)
        .slice(1)
        .map((part) => decodeURIComponent(part ?? "")),
    );
  } catch (error) {
    if (error instanceof URIError) return notFound("The link is damaged.");
    visit.fail(error);
    if (!visit.shown) setTimeout(() => visit.signal.aborted || route(), 5000);
  }
}

signOut.onclick = () => {
  keepToken(null);
  route();
};
addEventListener("hashchange", () => {
  main.replaceChildren();
  main.focus({ preventScroll: true });
  route();
});
document.addEventListener("visibilitychange", () => document.hidden || current.refresh());
route();
