// Ties the controls, the heat map and the graph to one selection.

const MENU_LIMIT = 500;

function listCaveats({ lost, gapNs, cut, broken, incomplete, userOnly, noChains, filtered, weightless, pruned }) {
  return [
    incomplete && "The recording is incomplete.",
    lost && `${formatCount(lost)} samples were lost.`,
    gapNs && `CPUs went unwatched for ${formatTime(gapNs)}.`,
    cut && `${formatCount(cut)} stacks were cut short.`,
    broken && "Many stacks are broken, as in code without frame pointers: record with --call-graph dwarf.",
    userOnly && "Time in the kernel was not sampled.",
    noChains && "No call chains were recorded: add -g to percore record.",
    filtered && "Filters on the command line left samples out.",
    weightless && `Samples that weigh nothing, since their field is negative or missing: ${formatCount(weightless)}.`,
    pruned && "The rarest calls are merged into [rare calls].",
  ].filter(Boolean);
}

/** choices are { value, name, period }. The heaviest come first, after one for all of them. */
function fillMenu(id, choices, chosen) {
  const whole = choices.reduce((sum, { period }) => sum + period, 0);
  const shown = choices.filter(({ value, period }) => period || value === chosen)
    .sort((a, b) => b.period - a.period).slice(0, MENU_LIMIT);
  byId(id).replaceChildren(new Option("all", ""), ...shown.map(({ value, name, period }) =>
    new Option(`${printable(name)}  ${formatShare(period, whole)}`, value)));
  byId(id).value = chosen ?? "";
}

class Page {
  constructor(data) {
    this.profile = new Profile(data);
    const { measures, heat, comparison } = this.profile;
    const measure = measures.find(({ events }) => events[0] === data.firstEvent);
    this.selection = { measure, pid: null, thread: null, area: null };
    this.inverted = false;
    this.graph = new Graph(byId("flame"), this);
    if (heat.rows.length * heat.columns > 1) {
      this.heatMap = new HeatMap(byId("heat"), heat, (area) => this.select({ area }));
    }

    document.title = byId("title").textContent = printable(data.title);
    byId("caveats").textContent = listCaveats(data.caveats).join(" ");
    byId("caveats").hidden = !byId("caveats").textContent;
    byId("heat-section").hidden = !this.heatMap;
    byId("process-label").hidden = byId("thread-label").hidden = comparison;
    if (comparison) byId("event-label").firstChild.textContent = "Widths from ";
    byId("event").replaceChildren(...measures.map((each, at) =>
      new Option(printable(each.menuName ?? each.name), at, false, each === measure)));
    this.listen();
    this.setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
    this.select({});
  }

  listen() {
    const onMenu = (id, change) => byId(id).addEventListener("change", ({ target }) =>
      this.select(change(target.value === "" ? null : Number(target.value))));
    onMenu("event", (at) => ({ measure: this.profile.measures[at] }));
    onMenu("process", (pid) => ({ pid, thread: null }));
    onMenu("thread", (thread) => ({ thread }));
    byId("search").addEventListener("input", () => this.search());
    byId("invert").addEventListener("click", () => this.invert());
    byId("reset").addEventListener("click", () => this.reset());
    byId("help").addEventListener("click", () => byId("keys").showModal());
    byId("theme").addEventListener("click", () => {
      this.setTheme(!isDark());
      this.draw();
    });
    addEventListener("resize", () => this.draw());
    addEventListener("keydown", (event) => this.press(event));
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
    const isTyping = event.target.matches("input, select");
    const button = { i: "invert", t: "theme", "?": "help" }[event.key];
    if (event.key === "Escape") this.reset();
    else if (event.key === "Enter" && event.target === byId("search")) byId("flame").focus();
    else if (event.key === "/" && !isTyping) byId("search").select();
    else if (event.key.startsWith("Arrow") && event.target === document.body) byId("flame").focus();
    else if (button && !isTyping) byId(button).click();
    else return;
    event.preventDefault();
  }

  setTheme(dark) {
    document.documentElement.classList.toggle("dark", dark);
    byId("theme").setAttribute("aria-pressed", dark);
    const kinds = [["user", Kind.user], ["kernel", Kind.kernel], ["inlined", Kind.inlined],
      ["no symbol", Kind.unnamed], ["blocked", Kind.wait]];
    showLegend("flame-legend", this.profile.comparison
      ? [["grew", 1], ["shrank", -1], ["within noise", 0]].map(([name, growth]) =>
        [name, changeColour({ growth, isNoise: !growth, strength: 1 })])
      : kinds.map(([name, kind]) => [name, labelColour({ name: "", kind })]));
  }

  draw() {
    this.heatMap?.draw();
    this.graph.draw();
  }

  select(changes) {
    const { profile } = this, selection = Object.assign(this.selection, changes);
    const other = profile.comparison && profile.measures.find((each) => each !== selection.measure);
    this.view = {
      nodes: profile.nodes,
      weights: profile.weigh(selection),
      otherWeights: other ? profile.weigh({ measure: other }) : null,
    };
    if (!profile.comparison) this.showThreads();
    if (this.heatMap) {
      this.heatMap.area = selection.area;
      const cells = profile.heat.rows.length * profile.heat.columns;
      // The idle task is no load, and shows only when it is chosen.
      const withoutIdle = asTime(selection.measure).inNs && selection.pid !== 0
        && profile.threads[selection.thread]?.tid !== 0;
      const measure = withoutIdle ? asTime(selection.measure) : selection.measure;
      this.heatMap.show(profile.sumBy("cell", cells, { ...selection, measure, area: null, withoutIdle }), measure);
    }
    this.showSummary();
    this.showMatched();
    this.graph.show(rootCall(this.view, this.inverted), true);
  }

  showThreads() {
    const { threads } = this.profile, { measure, area, pid, thread } = this.selection;
    const periods = this.profile.sumBy("thread", threads.length, { measure, area });
    const processes = new Map();
    threads.forEach((each, at) => {
      const process = processes.get(each.pid) ?? { value: each.pid, period: 0, rank: -1 };
      // A process is named after its main thread, under the name that did the most.
      const rank = periods[at] && periods[at] + (each.tid === each.pid ? Number.MAX_SAFE_INTEGER : 0);
      if (rank > process.rank) Object.assign(process, { rank, name: `${each.name} (${each.pid})` });
      process.period += periods[at];
      processes.set(each.pid, process);
    });
    fillMenu("process", [...processes.values()], pid);
    fillMenu("thread", threads
      .map((each, at) => ({ value: at, name: `${each.name} (${each.tid})`, period: periods[at] }))
      .filter(({ value }) => pid === null || threads[value].pid === pid), thread);
  }

  showSummary() {
    const { measure, area } = this.selection, { total } = this.view.weights;
    byId("summary").textContent = [
      `${formatCount(total.samples[0])} samples`,
      `${formatPeriod(measure, total.period[0])} of ${describeMeasure(measure)}`,
      area && this.heatMap.describeArea(area),
    ].filter(Boolean).join("  ·  ");
  }

  showMatched() {
    const { weights } = this.view;
    const period = this.matches && this.profile.matchedPeriod(this.matches, weights);
    byId("matched").textContent = this.matches ? `${formatShare(period, weights.total.period[0])} matched` : "";
  }

  search() {
    const query = byId("search").value;
    this.matches = query ? this.profile.matchLabels(query) : null;
    this.showMatched();
    this.graph.draw();
  }

  invert() {
    this.inverted = !this.inverted;
    byId("invert").setAttribute("aria-pressed", this.inverted);
    this.graph.show(rootCall(this.view, this.inverted), false);
  }

  reset() {
    byId("search").value = "";
    this.matches = this.graph.zoomed = null;
    this.select({ pid: null, thread: null, area: null });
    byId("flame").focus({ preventScroll: true });
  }

  labelOf(call) {
    return this.profile.labels[call.label];
  }

  changeOf(call) {
    return changeOf(call, this.selection.measure === this.profile.measures[1]);
  }

  colourOf(call) {
    if (this.matches) return this.matches[call.label] ? matchColour() : dimColour();
    return call.other ? changeColour(this.changeOf(call)) : labelColour(this.labelOf(call));
  }

  describeChange(call) {
    const { before, after, growth, isNoise } = this.changeOf(call), { measure } = this.selection;
    const change = before.period ? `${growth > 0 ? "+" : ""}${formatShare(growth, before.period)}` : "new";
    return `${formatPeriod(measure, before.period)} before, ${formatPeriod(measure, after.period)} after: `
      + `${change}${isNoise ? ", within noise" : ""}`;
  }

  /** Lines about a call, for the tooltip and the footer. */
  describe(call) {
    const { name, object, kind } = this.labelOf(call), whole = this.view.weights.total.period[0];
    return [
      printable(name),
      `${formatShare(call.period, whole)}, ${formatPeriod(this.selection.measure, call.period)}, `
        + `${formatCount(call.samples)} samples`,
      call.selfPeriod > 0 && `${formatShare(call.selfPeriod, whole)} in itself`,
      call.other && this.describeChange(call),
      object && `${kind === Kind.inlined ? "inlined " : ""}in ${printable(object)}`,
    ].filter(Boolean);
  }
}

new Page(JSON.parse(byId("data").textContent));
