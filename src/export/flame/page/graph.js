// The flame graph, drawn from the root down, with its zoom, pointer and keys.

const ROW_HEIGHT = 18;
const NARROWEST_BOX = 0.5;
// A canvas cannot be of any height: deeper rows show after a zoom.
const ROW_LIMIT = 300;
const CALLER_ROW_LIMIT = 12;

class Graph {
  /** page gives labelOf(), colourOf() and describe() for a call. */
  constructor(canvas, page) {
    Object.assign(this, { canvas, page, rows: [], zoomed: null, current: null });
    canvas.addEventListener("pointermove", (event) => {
      const call = this.callAt(event);
      showTooltip(event, call && page.describe(call));
    });
    canvas.addEventListener("pointerleave", (event) => showTooltip(event, null));
    canvas.addEventListener("click", (event) => this.zoom(this.callAt(event) ?? this.zoomed));
    canvas.addEventListener("keydown", (event) => this.press(event));
  }

  /** Shows another tree, at the same zoom if keepZoom and as far as that tree allows. */
  show(root, keepZoom) {
    this.root = root;
    this.zoom(keepZoom && this.zoomed ? findAgain(this.zoomed, root) : root);
  }

  zoom(call) {
    this.zoomed = call;
    this.moveTo(call);
  }

  moveTo(call) {
    this.current = call;
    byId("detail").textContent = this.page.describe(call).join("  ·  ");
    this.draw();
  }

  layOut() {
    const width = this.canvas.clientWidth, scale = width / this.zoomed.period;
    const path = pathTo(this.zoomed);
    path.splice(1, path.length - CALLER_ROW_LIMIT);
    this.rows = path.map((call) => [{ call, left: 0, width, isCaller: call !== this.zoomed }]);
    this.slivers = [];
    while (this.rows.length < ROW_LIMIT) {
      const row = [];
      for (let { call, left } of this.rows.at(-1)) {
        for (const child of call.children()) {
          const box = { call: child, left, width: child.period * scale };
          if (box.width >= NARROWEST_BOX) row.push(box);
          else this.addSliver(box);
          left += box.width;
        }
      }
      if (!row.length) break;
      this.rows.push(row);
    }
  }

  /** Neighbours that are too narrow to draw show as one pale strip, so their parent is no leaf. */
  addSliver({ left, width }) {
    const last = this.slivers.at(-1), depth = this.rows.length;
    if (last?.depth === depth && left - last.left - last.width < 0.01) last.width += width;
    else this.slivers.push({ depth, left, width });
  }

  draw() {
    const isEmpty = !this.root.period;
    byId("empty").hidden = !isEmpty;
    if (isEmpty) this.rows = this.slivers = [];
    else this.layOut();
    const pen = prepareCanvas(this.canvas, (this.rows.length + 1) * ROW_HEIGHT);
    pen.fillStyle = dimColour();
    for (const { depth, left, width } of this.slivers) {
      if (width >= NARROWEST_BOX) pen.fillRect(left, depth * ROW_HEIGHT, width, ROW_HEIGHT - 1);
    }
    pen.font = "12px ui-monospace, monospace";
    const glyphWidth = pen.measureText("m").width, ink = themeColour("text");
    this.rows.forEach((row, depth) => {
      for (const box of row) this.drawBox(pen, box, depth * ROW_HEIGHT, glyphWidth, ink);
    });
  }

  drawBox(pen, { call, left, width, isCaller }, top, glyphWidth, ink) {
    pen.globalAlpha = isCaller ? 0.55 : 1;
    pen.fillStyle = this.page.colourOf(call);
    pen.fillRect(left, top, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
    pen.globalAlpha = 1;
    pen.fillStyle = pen.strokeStyle = ink;
    if (call === this.current && call !== this.root) {
      pen.lineWidth = 2;
      pen.strokeRect(left + 1, top + 1, Math.max(width - 3, 1), ROW_HEIGHT - 3);
    }
    const room = Math.floor((width - 8) / glyphWidth);
    if (room < 3) return;
    const name = printable(this.page.labelOf(call).name);
    const text = name.length > room ? `${name.slice(0, room - 1)}…` : name;
    pen.fillText(text, left + 4, top + ROW_HEIGHT / 2, width - 6);
  }

  callAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor(offsetY / ROW_HEIGHT)];
    return row?.find((box) => offsetX >= box.left && offsetX < box.left + box.width)?.call;
  }

  press(event) {
    const depth = this.rows.findIndex((row) => row.some((box) => box.call === this.current));
    const calls = (at) => this.rows[at]?.map((box) => box.call) ?? [];
    const beside = (step) => calls(depth)[calls(depth).indexOf(this.current) + step];
    const moves = {
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
      ArrowUp: () => calls(depth - 1).find((call) => call === this.current.parent) ?? calls(depth - 1)[0],
      ArrowDown: () => calls(depth + 1)
        .filter((call) => call.parent === this.current || this.rows[depth][0].isCaller)
        .sort((a, b) => b.period - a.period)[0],
    };
    if (event.key in moves) this.moveTo(moves[event.key]() ?? this.current);
    else if (event.key === "Enter") this.zoom(this.current);
    else if (event.key === "Backspace") this.zoom(this.zoomed.parent ?? this.root);
    else return;
    event.preventDefault();
    this.reveal();
  }

  /** Scrolls the current call clear of the window's edges and of the footer. */
  reveal() {
    const depth = this.rows.findIndex((row) => row.some((box) => box.call === this.current));
    const top = this.canvas.getBoundingClientRect().top + depth * ROW_HEIGHT;
    scrollBy(0, top - clamp(top, ROW_HEIGHT, innerHeight - 4 * ROW_HEIGHT));
  }
}
