// Building elements. Children that are strings become text nodes, so nothing here parses HTML.

const present = (children) => children.flat(Infinity).filter(Boolean);

/** `h("button.primary", {onclick}, "Run")` */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.map((name) => `nbp-${name}`));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value || value === 0) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Replace the children. Keyboard focus survives on those with a `data-key`. */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...present(children));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function button(label, onclick, attributes = {}) {
  return h("button.button", { onclick, "data-key": label, ...attributes }, label);
}

export function stateBadge(state, text = state.replaceAll("_", " ")) {
  return h("span.state", { "data-state": state }, text);
}

/** Make `el` a widget's root. Jupyter's own shortcuts would turn its keys into cell commands. */
export function frame(el, name, ...children) {
  const root = h(`.frame.${name}`, { "data-lm-suppress-shortcuts": "true" }, children);
  root.classList.add("nbp");
  el.append(root);
  return root;
}

/** The line where Python's `say` appears. */
export function messageBar(model) {
  const bar = h(".message", { role: "status" });
  const say = ({ text, tone = "info", copy }) => {
    bar.dataset.tone = tone;
    const close = button("×", () => fill(bar), { "aria-label": "Dismiss" });
    fill(bar, text && [h("", {}, text, copy && h("pre.copy", {}, copy)), close]);
  };
  model.on("msg:custom", (message) => message.action === "say" && say(message));
  return { bar, say };
}
