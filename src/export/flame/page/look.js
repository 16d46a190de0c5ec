// Colours, figures and the tooltip. Names are untrusted: they only ever become text.

const byId = (id) => document.getElementById(id);
const isDark = () => document.documentElement.classList.contains("dark");
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function element(tag, text = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

/** Shows control characters and direction overrides as escapes. */
function printable(name) {
  return name.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

const formatCount = (count) => Math.round(count).toLocaleString("en-US");
const formatShare = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;

function formatTime(ns) {
  const [unit, size] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3]].find((each) => ns >= each[1]) ?? ["ns", 1];
  return `${Number((ns / size).toPrecision(4))} ${unit}`;
}

function formatPeriod({ inNs, unit }, period) {
  if (inNs || unit === "ns") return formatTime(period);
  return unit ? `${formatCount(period)} ${unit}` : formatCount(period);
}

const describeMeasure = ({ name, weight }) => printable(weight ? `${weight} of ${name}` : name);

/** By kind: hue, the spread of hues among names, and saturation. */
const KIND_HUES = [
  [220, 0, 10], [220, 0, 10], [16, 28, 90], [115, 35, 38], [40, 10, 60], [25, 0, 14], [212, 10, 75], [0, 0, 0],
];

function labelColour({ name, kind }) {
  const [hue, spread, saturation] = KIND_HUES[kind];
  let hash = 0;
  for (let at = 0; at < name.length; at++) hash = (hash * 31 + name.charCodeAt(at)) % 1009;
  const lightness = (isDark() ? 31 : 71) + (kind === Kind.user || kind === Kind.kernel ? 0 : 6);
  return `hsl(${hue + hash % (spread + 1)} ${saturation * (isDark() ? 0.75 : 1)}% ${lightness}%)`;
}

function changeColour({ growth, isNoise, strength }) {
  if (isNoise) return `hsl(0 0% ${isDark() ? 28 : 86}%)`;
  return `hsl(${growth > 0 ? 4 : 215} 80% ${isDark() ? 26 + 16 * strength : 86 - 20 * strength}%)`;
}

const matchColour = () => (isDark() ? "#a021a8" : "#f08cf5");
const dimColour = () => (isDark() ? "#2c2f36" : "#e4e6ea");

/** load is from 0 to 1. */
function heatColour(load) {
  return isDark() ? `hsl(${8 + 36 * load} 85% ${22 + 40 * load}%)` : `hsl(${44 - 36 * load} 90% ${84 - 42 * load}%)`;
}

/** items are [text, CSS background]; one without a background is plain text. */
function showLegend(id, items) {
  byId(id).replaceChildren(...items.map(([text, background]) => {
    const item = element("span", text);
    if (background) {
      item.prepend(element("i"));
      item.firstChild.style.background = background;
    }
    return item;
  }));
}

/** Without lines, hides it. */
function showTooltip(pointer, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.replaceChildren(...lines.map((line) => element("div", line)));
  tooltip.style.left = "0";
  const below = pointer.clientY + 16 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(pointer.clientX + 12, innerWidth - tooltip.offsetWidth - 24))}px`;
  tooltip.style.top = `${below ? pointer.clientY + 16 : pointer.clientY - tooltip.offsetHeight - 8}px`;
}

/** Clears a canvas to a height in CSS pixels, sharp on any screen, and gives its context. */
function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return pen;
}
