// The grid of runs: a column for each run, oldest first, and a row for each task.
import { button, fill, frame, h, messageBar, stateBadge } from "./dom.js";
import { drawer, runOfTask } from "./evidence.js";

const DAY = { month: "short", day: "numeric" };
const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const SIGNS = { failed: "✕", upstream_failed: "↑", skipped: "–", running: "…", up_for_retry: "↻" };
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

// A logical date is shown in UTC, like the run's id: elsewhere midnight would be another day.
const dateOf = ({ date, isLogical }, format) =>
  date && new Date(date).toLocaleString([], { ...format, timeZone: isLogical ? "UTC" : undefined });

class RunsView {
  header = h(".bar");
  side = h(".side");
  table = h("table", { onkeydown: (event) => this.onKey(event) });

  constructor(model, el) {
    this.model = model;
    this.evidence = drawer(model);
    const scroller = h(".scroller", {}, this.table);
    const body = h(".body", {}, scroller, this.side);
    frame(el, "runs", this.header, body, messageBar(model).bar, this.evidence.element);
    model.on("change:grid change:running", () => this.draw());
    this.draw();
    // The newest run is on the right, and the box has no width before it is on the page.
    this.observer = new ResizeObserver(() => (scroller.scrollLeft = scroller.scrollWidth));
    this.observer.observe(scroller);
  }

  draw() {
    const { title, tasks, runs } = this.model.get("grid");
    const isNew = this.runs?.length !== runs.length;
    this.tasks = tasks;
    this.runs = runs.map((run) => ({ ...run, tasks: new Map(run.tasks) }));
    const failed = runs.filter(({ state }) => state === "failed").length;
    fill(
      this.header,
      h("span.title", {}, title),
      h("span.hint", {}, `${runs.length} run${runs.length > 1 ? "s" : ""}`),
      failed > 0 && stateBadge("failed", `${failed} failed`),
    );
    const heads = this.runs.map((run) => this.head(run));
    fill(this.table, h("thead", {}, h("tr", {}, h("td"), heads)), h("tbody", {}, tasks.map(this.row, this)));
    const newest = this.runs.at(-1);
    if (isNew) this.select(newest.id, this.firstFailure(newest));
    else this.select(this.runId, this.taskId);
  }

  firstFailure(run) {
    return this.tasks.find((id) => run.tasks.get(id)?.state === "failed");
  }

  head(run) {
    const attributes = {
      "data-state": run.state,
      "data-key": run.id,
      title: `${run.id}: ${run.state}`,
      onclick: () => this.select(run.id, this.firstFailure(run)),
    };
    const label = [h("", {}, dateOf(run, DAY)), h("", {}, dateOf(run, TIME) || run.id.slice(-8))];
    return h("th", { scope: "col" }, h("button.run", attributes, label));
  }

  row(id) {
    const longest = Math.max(...this.runs.map((run) => run.tasks.get(id)?.seconds ?? 0));
    const cell = (run) => {
      const task = run.tasks.get(id);
      if (!task) return h("td");
      const attributes = {
        "data-state": task.state,
        "data-key": `${run.id} ${id}`,
        "aria-label": `${id} in ${run.id}: ${task.caption}`,
        title: task.caption,
        tabindex: -1,
        style: `--nbp-share: ${longest ? (task.seconds ?? 0) / longest : 0}`,
        onclick: () => this.select(run.id, id),
      };
      const text = [SIGNS[task.state], ["skipped", "upstream_failed"].includes(task.state) ? "" : task.duration].join(" ");
      return h("td", {}, h("button.instance", attributes, text));
    };
    return h("tr", {}, h("th", { scope: "row", title: id }, id), this.runs.map(cell));
  }

  select(runId, taskId) {
    Object.assign(this, { runId, taskId });
    const run = this.runs.find(({ id }) => id === runId);
    const task = run.tasks.get(taskId);
    this.chosen?.classList.remove("nbp-selected");
    this.chosen = this.table.querySelector(`[data-key="${CSS.escape(task ? `${runId} ${taskId}` : runId)}"]`);
    this.chosen.classList.add("nbp-selected");
    const open = (what) => this.evidence.open({ run: runId, task: taskId, ...what });
    const running = this.model.get("running");
    const rerun = button(
      running ? "Running…" : "Rerun failed",
      () => this.model.send({ action: "rerun", run: runId }),
      { "data-tone": "primary", disabled: running },
    );
    const about = [
      h(".row", {}, h(".title.spacer", {}, dateOf(run, { ...DAY, ...TIME }) || "Run"), stateBadge(run.state)),
      h(".hint.place", { title: run.workdir }, run.id),
      this.model.get("can_rerun") && run.state === "failed" && h(".row", {}, rerun),
    ];
    const detail = task
      ? h("section", {}, h(".title", {}, taskId), runOfTask(task, open))
      : h(".hint", {}, "Click a task for its log and executed notebook.");
    fill(this.side, h(".side-content", {}, h("section", {}, about), detail));
  }

  onKey(event) {
    const step = STEPS[event.key];
    const cell = event.target.closest("td, th");
    if (!step || !cell) return;
    event.preventDefault();
    const row = this.table.rows[cell.parentNode.rowIndex + step[0]];
    const next = row?.cells[cell.cellIndex + step[1]]?.querySelector("button");
    next?.focus();
    if (next?.matches(".nbp-instance")) next.click();
  }
}

export default {
  render({ model, el }) {
    const view = new RunsView(model, el);
    return () => view.observer.disconnect();
  },
};
