// A task's run: its state, and a drawer for its log or executed notebook.
import { button, fill, h, stateBadge } from "./dom.js";

export function drawer(model) {
  const element = h(".drawer");
  const place = h("span.place");
  const content = h(".drawer-content", { tabindex: 0 });
  let asked = null;
  let ticket = 0;
  // The ends of logs, which a kernel that is too busy to answer sends unasked.
  const endings = new Map();
  const keyOf = ({ task, item, what = "log" }) => `${what} ${item} ${task}`;

  const ask = () => model.send({ action: "evidence", ...asked, ticket: ++ticket });

  function close() {
    asked = null;
    fill(element);
  }

  function open(request) {
    asked = request;
    const name = request.item === null ? request.task : `${request.task} [${request.item}]`;
    const title = `${request.what === "log" ? "Log" : "Executed notebook"} of ${name}`;
    const dismiss = button("×", close, { "aria-label": "Close" });
    fill(place);
    fill(element, h(".bar", {}, h("b", {}, title), place, dismiss), content);
    fill(content, h(".hint", {}, "The kernel answers when no cell is running."));
    showEnding();
    ask();
  }

  function show(blocks) {
    const atEnd = content.scrollHeight - content.scrollTop - content.clientHeight < 8;
    fill(content, blocks.map(block));
    if (asked.what === "log" && atEnd) content.scrollTop = content.scrollHeight;
  }

  function showEnding() {
    if (asked && endings.has(keyOf(asked))) show([{ kind: "log", text: endings.get(keyOf(asked)) }]);
  }

  model.on("msg:custom", (message) => {
    if (message.action === "log") {
      endings.set(keyOf(message), message.text);
      showEnding();
    }
    if (message.action !== "evidence" || message.ticket !== ticket || !asked) return;
    const link = { href: message.place, target: "_blank", rel: "noreferrer" };
    place.title = message.place;
    fill(place, message.isLink ? h("a", link, message.place) : message.place);
    show(message.blocks);
  });

  return { element, open, close, asked: () => asked, refresh: () => asked && ask() };
}

function block({ kind, text }) {
  if (kind === "image") return h("img", { src: text, alt: "An output of the cell" });
  return h("pre", { "data-kind": kind }, text || (kind === "log" && "The task printed nothing."));
}

/** `open({item, what})` is called for a click on a log or a notebook. */
export function runOfTask(run, open) {
  const links = (of, item) => [
    of.hasLog && button("Log", () => open({ item, what: "log" }), { "data-key": `log ${item}` }),
    of.hasNotebook && button("Notebook", () => open({ item, what: "notebook" })),
  ];
  const line = (of, item, text) => [
    h(".row", {}, stateBadge(of.state, text), h("span.spacer"), links(of, item)),
    of.message && h("pre.note", { "data-state": of.state }, of.message),
  ];
  const items = run.items.map((of, item) => line(of, item, `[${item}] ${of.caption}`));
  return [line(run, null, run.caption), items.length > 0 && h(".items", {}, items)];
}
