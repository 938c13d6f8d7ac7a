// The whole drawing in a corner, while only a part of it is in view. Pressing it moves the view.
import { h, s } from "./dom.js";

const LONGEST_SIDE = 130;

export class Minimap {
  element = h(".minimap", { "aria-hidden": "true" });
  window = s("rect.window");
  marks = new Map();

  constructor(view) {
    this.view = view;
    const steer = (event) => event.buttons === 1 && this.steer(event);
    this.element.addEventListener("pointermove", steer);
    this.element.addEventListener("pointerdown", (event) => {
      this.element.setPointerCapture(event.pointerId);
      steer(event);
    });
  }

  /** `rects` has each task's place in the drawing. */
  draw(rects, width, height) {
    const scale = LONGEST_SIDE / Math.max(width, height);
    // A long, thin drawing is stretched, or its map would be too narrow to press.
    const [across, down] = [width, height].map((side) => Math.max(48, side * scale));
    this.marks = new Map([...rects].map(([id, rect]) => [id, s("rect.mark", rect)]));
    const size = { width: across, height: down, preserveAspectRatio: "none" };
    this.map = s("svg", { viewBox: `0 0 ${width} ${height}`, ...size }, ...this.marks.values(), this.window);
    this.element.replaceChildren(this.map);
  }

  colour(id, state) {
    const { dataset } = this.marks.get(id);
    if (state) dataset.state = state;
    else delete dataset.state;
  }

  follow() {
    const { x, y, scale, fitting, box } = this.view;
    this.element.hidden = scale <= fitting * 1.15;
    const seen = { x: -x, y: -y, width: box.clientWidth, height: box.clientHeight };
    for (const [name, pixels] of Object.entries(seen)) this.window.setAttribute(name, pixels / scale);
  }

  steer({ clientX, clientY }) {
    const point = new DOMPoint(clientX, clientY).matrixTransform(this.map.getScreenCTM().inverse());
    this.view.moved = true;
    this.view.centreOn({ x: point.x, y: point.y, width: 0, height: 0 });
  }
}
