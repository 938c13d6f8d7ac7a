// The picker's list of operators.
import { fill, h, s } from "./dom.js";

function icon(kind, outlines) {
  const svg = s("svg", { viewBox: "0 0 16 16" }, s("path.icon", { d: outlines[kind] }));
  return h("span.badge", { "data-kind": kind }, svg);
}

function onKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  const entries = [...event.currentTarget.querySelectorAll("button")];
  event.preventDefault();
  entries[entries.indexOf(event.target) + step]?.focus();
}

function draw(model, list) {
  const { cells, operators, total, providers, icons } = model.get("listing");
  const entry = (key, kind, name, about, message) =>
    h(
      "button.entry",
      {
        "data-key": key,
        "aria-pressed": String(key === model.get("chosen")),
        title: `${key}\n${about}`,
        onclick: () => model.send(message),
      },
      icon(kind, icons),
      h("span.spacer", {}, h("b", {}, name), h("span.hint", {}, about)),
    );
  const more = total - operators.length;
  fill(
    list,
    cells.length > 0 && h(".heading", {}, "In this notebook"),
    cells.map(([task, operator]) => entry(task, "cell", task, operator, { action: "open", task })),
    total > 0 && h(".heading", {}, "Operators"),
    operators.map(({ path, name, sensor, about }) =>
      entry(path, sensor ? "sensor" : "operator", name, about, { action: "pick", path }),
    ),
    more > 0 && h(".hint.more", {}, `${more.toLocaleString()} more. Search to narrow them down.`),
    providers.length > 0 && h(".heading", {}, "Providers to download"),
    providers.map(([wheel, label, names]) => entry(wheel, "file", label, names, { action: "add", wheel })),
    total + providers.length === 0 && h(".hint.more", {}, "None matches. Other providers are added under Catalogs."),
  );
}

export default {
  render({ model, el }) {
    const list = h(".palette", { onkeydown: onKey });
    el.classList.add("nbp-palette-holder");
    el.append(list);
    model.on("change:chosen", () => draw(model, list));
    model.on("change:listing", () => (draw(model, list), (list.scrollTop = 0)));
    draw(model, list);
  },
};
