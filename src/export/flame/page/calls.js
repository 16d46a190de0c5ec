// The boxes of the graph, as a tree that unfolds only as far as it is looked at.
//
// A call has a label, a parent, a period, samples and children(). In a comparison, its "other" holds
// the period and samples of the recording that is not being shown.

function weightAt(weights, node) {
  return { period: weights.period[node], samples: weights.samples[node] };
}

/** A call in the usual view: its children are what it called. */
class CalleeCall {
  constructor(view, parent, node) {
    Object.assign(this, weightAt(view.weights.total, node), { view, parent, node });
    this.label = view.nodes.label[node];
    this.selfPeriod = view.weights.self.period[node];
    this.other = view.otherWeights && weightAt(view.otherWeights.total, node);
  }

  children() {
    if (this.unfolded) return this.unfolded;
    const { nodes, weights } = this.view;
    this.unfolded = [];
    for (let node = this.node + 1; node < nodes.end[this.node]; node = nodes.end[node]) {
      if (weights.total.period[node] > 0) this.unfolded.push(new CalleeCall(this.view, this, node));
    }
    return this.unfolded;
  }
}

/** A call in the inverted view: its children are its callers. It follows a set of stacks, each as
 * the node where it ends and the next node on its way to the root. */
class CallerCall {
  constructor(view, parent, label) {
    Object.assign(this, { view, parent, label, period: 0, samples: 0, ends: [], nexts: [] });
    this.other = view.otherWeights && { period: 0, samples: 0 };
  }

  static root(view) {
    const root = new CallerCall(view, null, 0);
    for (let node = 1; node < view.nodes.count; node++) {
      if (view.weights.self.period[node] || view.otherWeights?.self.period[node]) root.follow(node, node);
    }
    return root;
  }

  follow(end, next) {
    const { weights, otherWeights } = this.view;
    this.ends.push(end);
    this.nexts.push(next);
    this.period += weights.self.period[end];
    this.samples += weights.self.samples[end];
    if (!otherWeights) return;
    this.other.period += otherWeights.self.period[end];
    this.other.samples += otherWeights.self.samples[end];
  }

  children() {
    if (this.unfolded) return this.unfolded;
    const { nodes } = this.view, byLabel = new Map();
    this.nexts.forEach((node, at) => {
      if (!node) return;
      const label = nodes.label[node];
      if (!byLabel.has(label)) byLabel.set(label, new CallerCall(this.view, this, label));
      byLabel.get(label).follow(this.ends[at], nodes.parent[node]);
    });
    this.ends = this.nexts = null;
    this.unfolded = [...byLabel.values()].filter((call) => call.period > 0);
    return this.unfolded.sort((a, b) => b.period - a.period);
  }
}

function rootCall(view, inverted) {
  return inverted ? CallerCall.root(view) : new CalleeCall(view, null, 0);
}

/** From the root down to the call. */
function pathTo(call) {
  const path = [];
  for (; call; call = call.parent) path.push(call);
  return path.reverse();
}

/** The same call in another tree, or the deepest of its parents that is there. */
function findAgain(call, root) {
  let found = root;
  for (const { label } of pathTo(call).slice(1)) {
    const child = found.children().find((each) => each.label === label);
    if (!child) break;
    found = child;
  }
  return found;
}

/** How a call changed. Noise is within two standard deviations of the sample counts. */
function changeOf(call, showsAfter) {
  const [before, after] = showsAfter ? [call.other, call] : [call, call.other];
  const variance = ({ period, samples }) => (samples ? period ** 2 / samples : 0);
  const growth = after.period - before.period;
  const isNoise = growth ** 2 <= 4 * (variance(before) + variance(after));
  return { before, after, growth, isNoise, strength: Math.abs(growth) / Math.max(before.period, after.period) };
}
