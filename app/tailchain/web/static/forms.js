// Forms, in the page or in a dialog.

import { session } from "./api.js";
import { button, h, hint } from "./dom.js";
import { keepDraft } from "./drafts.js";
import { focusMark, restoreFocus } from "./focus.js";
import { main } from "./visit.js";

const READ_ONLY = "This needs the operator's token.";

let fieldsMade = 0;

/** `control` is an element, or the attributes of an input. */
export function field(label, control, help) {
  const input = control instanceof Element ? control : h("input", control);
  input.id = `field-${++fieldsMade}`;
  if (help) input.setAttribute("aria-describedby", `${input.id}-help`);
  return h(
    input.type === "checkbox" ? "div.field.tick" : "div.field",
    h("label", { for: input.id }, label),
    input,
    help && h("p.hint", { id: `${input.id}-help` }, help),
  );
}

/** `onSearch` asks the service, so it waits for a pause in the typing. */
export function searchBox(label, placeholder, value, onSearch) {
  let typing;
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => onSearch(target.value), 300);
  };
  return h("input", {
    type: "search",
    "aria-label": label,
    placeholder,
    value,
    maxlength: 200,
    oninput,
  });
}

export const noteField = () =>
  field(
    "Note",
    { name: "note", maxlength: 500, autocomplete: "off" },
    "Optional. Kept in the action log.",
  );

/** A button that changes something, and so is not for a reader. */
export function operatorButton(label, onclick, kind) {
  const element = button(label, onclick, kind);
  return session.mayOperate
    ? element
    : Object.assign(element, { disabled: true, title: READ_ONLY });
}

/** `submit` gets the values by name. If it throws, the form shows why and keeps what was typed.
 * `afterwards` runs once the draft is discarded, so it may build the form anew. */
export function form(
  fields,
  label,
  submit,
  { name = label, cancel, danger, forReaders, afterwards } = {},
) {
  const problem = h("p.error", { role: "alert" });
  const go = h(danger ? "button.primary.danger" : "button.primary", label);
  const onsubmit = async (event) => {
    event.preventDefault();
    if (go.ariaDisabled) return;
    go.ariaDisabled = "true"; // unlike `disabled`, this keeps the focus
    problem.replaceChildren();
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      discard?.();
      await afterwards?.();
    } catch (error) {
      problem.textContent = error.message;
    }
    go.ariaDisabled = null;
  };
  const giveUp = () => {
    discard?.();
    cancel();
  };
  const disabled = !(forReaders || session.mayOperate);
  const buttons = h("div.row", go, cancel && button("Cancel", giveUp), disabled && hint(READ_ONLY));
  const element = h(
    "form",
    { onsubmit },
    h("fieldset.stack", { disabled }, fields, problem, buttons),
  );
  const discard = danger ? null : keepDraft(element, name); // a confirmation is typed afresh
  return element;
}

/** `about` says what will be acted on. `submit` also gets a signal that fires on closing. */
export function ask({ title, text, about, fields, label, danger }, submit) {
  const closed = new AbortController();
  const finish = async (values) => {
    await submit(values, closed.signal);
    dialog.close();
  };
  const opener = focusMark(main);
  const onclose = () => {
    closed.abort();
    dialog.remove();
    if (opener && !document.activeElement.matches("input")) restoreFocus(main, opener);
  };
  const options = { name: `${title} ${about}`, cancel: () => dialog.close(), danger };
  const intro = h("div.stack.tight", h("h2", title), h("p", text));
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose },
    form([intro, about && h("strong", about), fields], label, finish, options),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
