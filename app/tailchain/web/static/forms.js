// Forms, in the page or in a dialog.

import { button, h } from "./dom.js";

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

export const noteField = () =>
  field(
    "Note",
    { name: "note", maxlength: 500, autocomplete: "off" },
    "Optional. Kept in the action log.",
  );

/** `submit` gets the values by name. If it throws, the form shows why and keeps what was typed. */
export function form(fields, label, submit, { beside, danger } = {}) {
  const problem = h("p.error", { role: "alert" });
  const go = h(danger ? "button.primary.danger" : "button.primary", label);
  const onsubmit = async (event) => {
    event.preventDefault();
    if (go.ariaDisabled) return;
    go.ariaDisabled = "true"; // unlike `disabled`, this keeps the focus
    problem.replaceChildren();
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
    } catch (error) {
      problem.textContent = error.message;
    }
    go.ariaDisabled = null;
  };
  return h("form.stack", { onsubmit }, fields, problem, h("div.row", go, beside));
}

export function ask({ title, text, fields, label, danger }, submit) {
  const finish = async (values) => {
    await submit(values);
    dialog.close();
  };
  const onclose = () => dialog.remove();
  const beside = button("Cancel", () => dialog.close());
  const intro = h("div.stack.tight", h("h2", title), h("p", text));
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose },
    form([intro, fields], label, finish, { beside, danger }),
  );
  document.body.append(dialog);
  dialog.showModal();
}
