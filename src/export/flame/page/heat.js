// The heat map: a row for each CPU and a column for each stretch of time. Dragging chooses an area:
// { top, bottom, left, right }, in rows and columns, with both ends included.

const HEAT = { height: 280, tallestRow: 16, groupSpace: 5, axis: 20, gutter: 104 };
const MARK_NAMES = { offline: "offline", gap: "not watched", loss: "samples lost" };

function groupName({ host, socket }) {
  return [host, socket >= 0 && `socket ${socket}`].filter(Boolean).map(printable).join(" ");
}

const cpuName = ({ cpu }) => (cpu < 0 ? "any CPU" : `CPU ${cpu}`);

/** [3, 1, 2, 7] gives "1-3,7". */
function formatList(numbers) {
  const runs = [];
  for (const number of [...new Set(numbers)].sort((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === number - 1) runs.at(-1)[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}

class HeatMap {
  /** choose is called with an area, or with null. */
  constructor(canvas, grid, choose) {
    Object.assign(this, grid, { canvas, choose, area: null, anchor: null, corner: null });
    this.layOut();
    canvas.addEventListener("pointerdown", (event) => this.startDrag(event));
    canvas.addEventListener("pointermove", (event) => this.point(event));
    canvas.addEventListener("pointerup", () => this.endDrag());
    canvas.addEventListener("pointerleave", (event) => showTooltip(event, null));
    canvas.addEventListener("keydown", (event) => this.press(event));
  }

  /** Rows keep a whole pixel each up to twice the usual height, and then share pixels. */
  layOut() {
    const count = this.rows.length;
    const whole = clamp(Math.floor(HEAT.height / count), 1, HEAT.tallestRow);
    this.rowHeight = Math.min(whole, 2 * HEAT.height / count);
    this.groups = [];
    this.rows.forEach((row, at) => {
      const name = groupName(row);
      if (this.groups.at(-1)?.name !== name) this.groups.push({ name, top: at });
      this.groups.at(-1).bottom = at;
    });
    const space = Math.min(HEAT.groupSpace, 100 / this.groups.length);
    this.tops = [];
    this.groups.forEach(({ top, bottom }, number) => {
      for (let row = top; row <= bottom; row++) this.tops.push(row * this.rowHeight + number * space);
    });
    this.height = this.tops.at(-1) + this.rowHeight;
  }

  get columnWidth() {
    return (this.canvas.clientWidth - HEAT.gutter) / this.columns;
  }

  /** Time on a CPU is shown against the column's length; anything else against the fullest cell. */
  show(periods, measure) {
    Object.assign(this, { periods, measure });
    this.isLoad = measure.inNs && !measure.offCpu && this.columnNs > 0 && this.rows[0].cpu >= 0;
    this.full = this.isLoad ? this.columnNs : periods.reduce((a, b) => Math.max(a, b), 1);
    this.draw();
  }

  /** The rectangle of an area whose columns may be fractions, with its edges on whole pixels. */
  rectangle({ top, bottom, left, right }) {
    const x = (column) => Math.round(HEAT.gutter + column * this.columnWidth);
    return [x(left), this.tops[top], Math.max(x(right + 1) - x(left), 1),
      this.tops[bottom] + this.rowHeight - this.tops[top] - (this.rowHeight > 5 ? 1 : 0)];
  }

  rowRectangle(row, left, right) {
    return this.rectangle({ top: row, bottom: row, left, right });
  }

  draw() {
    const pen = prepareCanvas(this.canvas, Math.ceil(this.height) + HEAT.axis);
    const shades = Array.from({ length: 33 }, (_, step) => heatColour(step / 32));
    pen.fillStyle = themeColour("panel");
    this.rows.forEach((_, row) => pen.fillRect(...this.rowRectangle(row, 0, this.columns - 1)));
    this.periods.forEach((period, cell) => {
      if (!period) return;
      const column = cell % this.columns;
      pen.fillStyle = shades[Math.round(32 * Math.min(period / this.full, 1))];
      pen.fillRect(...this.rowRectangle(Math.floor(cell / this.columns), column, column));
    });
    this.drawMarks(pen);
    this.drawNames(pen);
    this.drawAxis(pen);
    if (this.area) this.drawArea(pen);
    this.showLegend();
  }

  markColour(kind) {
    return themeColour(kind === "offline" ? "line" : kind);
  }

  /** A gap is often far shorter than a pixel, and must still be seen. */
  drawMarks(pen) {
    for (const kind of Object.keys(MARK_NAMES)) {
      pen.fillStyle = this.markColour(kind);
      for (const { row, from, to } of this.marks.filter((mark) => mark.kind === kind)) {
        const [top, bottom] = row < 0 ? [0, this.rows.length - 1] : [row, row];
        const [x, y, width, height] = this.rectangle({ top, bottom, left: from, right: to - 1 });
        if (kind === "offline") pen.fillRect(x, y, width, height);
        else pen.fillRect(x, y, Math.max(width, 3), kind === "gap" ? Math.max(height, 3) : 3);
      }
    }
  }

  drawNames(pen) {
    const namesRows = this.rowHeight >= 11;
    pen.font = "11px system-ui, sans-serif";
    pen.fillStyle = themeColour("quiet");
    let freeFrom = 0;
    for (const { name, top } of this.groups) {
      if (this.tops[top] < freeFrom) continue;
      pen.fillText(name, 0, this.tops[top] + 7, HEAT.gutter - (namesRows ? 52 : 6));
      freeFrom = this.tops[top] + 12;
    }
    pen.textAlign = "right";
    this.rows.forEach((row, at) => {
      if (namesRows) pen.fillText(cpuName(row), HEAT.gutter - 6, this.tops[at] + this.rowHeight / 2, 44);
    });
    pen.textAlign = "left";
  }

  drawAxis(pen) {
    const spanNs = this.columns * this.columnNs, width = this.canvas.clientWidth - HEAT.gutter;
    if (!spanNs || width < 100) return;
    const least = spanNs * 90 / width, power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].find((each) => each * power >= least) * power;
    for (let ns = 0; ns < spanNs - least / 2; ns += step) {
      const x = HEAT.gutter + ns / spanNs * width;
      pen.fillRect(x, this.height, 1, 14);
      pen.fillText(ns ? formatTime(ns) : "0", x + 4, this.height + 10);
    }
  }

  drawArea(pen) {
    const [x, y, width, height] = this.rectangle(this.area);
    pen.beginPath();
    pen.rect(HEAT.gutter, 0, this.canvas.clientWidth, this.height);
    pen.rect(x, y, width, height);
    pen.globalAlpha = 0.6;
    pen.fillStyle = themeColour("page");
    pen.fill("evenodd");
    pen.globalAlpha = 1;
    pen.strokeStyle = themeColour("accent");
    pen.lineWidth = 2;
    pen.strokeRect(x, y, width, height);
  }

  showLegend() {
    const kinds = Object.keys(MARK_NAMES).filter((kind) => this.marks.some((mark) => mark.kind === kind));
    showLegend("heat-legend", [
      [this.isLoad ? "lightly used" : "little", heatColour(0.1)],
      [this.isLoad ? "fully used" : "most", heatColour(1)],
      ...kinds.map((kind) => [MARK_NAMES[kind], this.markColour(kind)]),
      ...(this.measure.offCpu ? [["A wait counts where and when it began."]] : []),
      [this.area ? "Click the map to clear the selection." : "Drag to choose CPUs and time."],
    ]);
  }

  cellAt({ offsetX, offsetY }) {
    return {
      row: Math.max(this.tops.findLastIndex((top) => top <= offsetY), 0),
      column: clamp(Math.floor((offsetX - HEAT.gutter) / this.columnWidth), 0, this.columns - 1),
    };
  }

  describeArea({ top, bottom, left, right }) {
    const rows = this.rows.slice(top, bottom + 1), parts = [];
    if (rows.length === 1) parts.push(cpuName(rows[0]));
    else parts.push(`CPUs ${formatList(rows.map((row) => row.cpu).filter((cpu) => cpu >= 0))}`);
    if (this.columnNs) {
      parts.push(`${left ? formatTime(left * this.columnNs) : 0} to ${formatTime((right + 1) * this.columnNs)}`);
    }
    return parts.join(", ");
  }

  describeCell({ row, column }) {
    const period = this.periods[row * this.columns + column];
    const marks = this.marks.filter((mark) => (mark.row === row || mark.row < 0)
      && mark.from < column + 1 && mark.to > column);
    return [
      this.describeArea({ top: row, bottom: row, left: column, right: column }),
      groupName(this.rows[row]),
      `${formatPeriod(this.measure, period)} of ${printable(this.measure.name)}`,
      ...new Set(marks.map((mark) => MARK_NAMES[mark.kind])),
    ];
  }

  /** Makes the area run from the anchor to a corner. */
  stretch(corner) {
    const { anchor } = this;
    this.corner = corner;
    this.area = {
      top: Math.min(anchor.row, corner.row), bottom: Math.max(anchor.row, corner.row),
      left: Math.min(anchor.column, corner.column), right: Math.max(anchor.column, corner.column),
    };
    this.draw();
  }

  /** A click on a name takes that CPU or that socket, and a drag along the axis takes every CPU. */
  startDrag(event) {
    const cell = this.cellAt(event), last = { row: this.rows.length - 1, column: this.columns - 1 };
    this.area = null;
    if (event.offsetX < HEAT.gutter) {
      const onRow = this.rowHeight >= 11 && event.offsetX > HEAT.gutter / 2;
      const group = this.groups.findLast(({ top }) => top <= cell.row);
      this.anchor = { row: onRow ? cell.row : group.top, column: 0 };
      this.stretch({ row: onRow ? cell.row : group.bottom, column: last.column });
    } else {
      this.anchor = event.offsetY > this.height ? { ...cell, row: 0 } : cell;
      this.dragging = true;
      this.canvas.setPointerCapture(event.pointerId);
    }
  }

  point(event) {
    const cell = this.cellAt(event);
    if (this.dragging) this.stretch(cell);
    const isOverMap = event.offsetX >= HEAT.gutter && event.offsetY <= this.height;
    showTooltip(event, this.dragging ? [this.describeArea(this.area)] : isOverMap && this.describeCell(cell));
  }

  endDrag() {
    this.dragging = false;
    this.choose(this.area);
  }

  press(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    const step = ({ row, column }) => ({
      row: clamp(row + move[0] * Math.ceil(this.rows.length / 32), 0, this.rows.length - 1),
      column: clamp(column + move[1] * Math.ceil(this.columns / 32), 0, this.columns - 1),
    });
    if (!this.area) {
      this.anchor = { row: 0, column: 0 };
      this.stretch({ row: this.rows.length - 1, column: Math.ceil(this.columns / 32) - 1 });
    } else {
      if (!event.shiftKey) this.anchor = step(this.anchor);
      this.stretch(step(this.corner));
    }
    this.choose(this.area);
  }
}
