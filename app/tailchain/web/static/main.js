// Chooses the view for the address, and keeps it live.

import { addView } from "./add.js";
import { keepToken, session, token } from "./api.js";
import { assetView } from "./asset.js";
import { h, hint, toast } from "./dom.js";
import { forgetDrafts } from "./drafts.js";
import { episodesView, episodeView } from "./episodes.js";
import { fleetView } from "./fleet.js";
import { field, form } from "./forms.js";
import { groupsView, groupView } from "./groups.js";
import { logView } from "./log.js";
import { morningView } from "./morning.js";
import { main, Visit } from "./visit.js";

const ROUTES = [
  [/^#?\/?$/, fleetView],
  [/^#\/add$/, addView],
  [/^#\/morning$/, morningView],
  [/^#\/episodes$/, episodesView],
  [/^#\/log$/, logView],
  [/^#\/groups$/, groupsView],
  [/^#\/groups\/([^/]+)$/, groupView],
  [/^#\/assets\/([^/]+)(?:\/(trends|model|actions|settings))?$/, assetView],
  [/^#\/assets\/([^/]+)\/episodes\/(\d+)$/, episodeView],
];
const RETRY_PAUSE = 3000;

const readOnly = document.getElementById("read-only");
const signOut = document.getElementById("sign-out");
let current;

function begin() {
  current?.leave();
  document.querySelector("dialog")?.close();
  signOut.hidden = !token();
  readOnly.hidden ||= !token();
  return (current = new Visit(onRefusal));
}

function onRefusal(error) {
  if (error.status === 401 || error.status === 403) askForToken(error);
  else if (error.status === 404) notFound(error.message);
  else return false;
  return true;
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
    error && (token() || error.status === 403) && h("p.error", { role: "alert" }, error.message);
  keepToken(null);
  begin().show(
    "Sign in",
    h(
      "section.card.narrow",
      h("h1", "Sign in"),
      why,
      refused,
      form(fields, "Sign in", enter, { forReaders: true }),
    ),
  );
  main.querySelector("input").focus();
}

async function route() {
  const visit = begin();
  for (const link of document.querySelectorAll(".masthead nav a")) {
    const section = location.hash.match(/^#\/(add|morning|episodes|groups|log)/)?.[0] ?? "#/";
    link.ariaCurrent = link.hash === section ? "page" : null;
  }
  const [pattern, view] = ROUTES.find(([pattern]) => pattern.test(location.hash)) ?? [];
  if (!view) return notFound("There is no such page.");
  main.replaceChildren(hint("Loading…"));
  main.focus({ preventScroll: true });
  try {
    const learn = ({ may_operate: mayOperate }) =>
      (readOnly.hidden = session.mayOperate = mayOperate);
    await visit.live(() => visit.get("page/session"), learn, RETRY_PAUSE);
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
    if (!visit.shown) setTimeout(() => visit.signal.aborted || route(), RETRY_PAUSE);
  }
}

// It asks nothing of the service, so that it works in an outage.
signOut.onclick = () => {
  forgetDrafts();
  toast("");
  askForToken();
};
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", () => document.hidden || current.refresh());
route();
