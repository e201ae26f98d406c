// Draws /status and /history. Whatever the relay says goes into the page as text, never as markup.
"use strict";

/**
 * @typedef {{state: string, since: ?string, part: ?string, last_error: ?string, advice: ?string}} Hop
 * @typedef {{pending_events: number, pending_bytes: number, oldest_received_at: ?string,
 *   lag_events: ?number}} Backlog
 * @typedef {Backlog & {partition: string, resend: boolean, given_up: boolean, durable: number,
 *   acked: number, checkpointed: number}} Lane
 * @typedef {{name: string, table: string, zerobus: Hop, pending_events: number}} Route
 * @typedef {Backlog & {name: string, type: string, table: ?string, intake: Hop, zerobus: Hop,
 *   received_per_second: number, delivered_per_second: number, seconds_until_full: ?number,
 *   seconds_to_drain: ?number, dead_letters: number, lost_events: number, lanes: Lane[],
 *   routes: Route[]}} Source
 * @typedef {{at: string, started_at: string, attention: string[], troubles: Hop[], lakebase: Hop,
 *   log: Hop & {size_bytes: number, max_size_bytes: number}, sources: Source[]}} RelayStatus
 * @typedef {{at: string, pending_events: number, received_per_second: number,
 *   delivered_per_second: number}} Moment
 */

const MOST_TROUBLES_SHOWN = 6;
const HISTORY_EVERY_MS = 10_000;
let now = 0; // by the relay's clock, which may not be the browser's
/** @type {Moment[]} */
let moments = [];
let momentsFetchedAt = 0;

/** @param {string} id */
const byId = (id) => /** @type {Element} */ (document.getElementById(id));
/** @param {number} n */
const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });
/** @param {?string} time */
const age = (time) => (time ? span((now - Date.parse(time)) / 1000) : "");

/** @param {number} seconds */
function span(seconds) {
  const s = Math.max(0, Math.floor(seconds));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} days`;
}

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${count(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {string} tag @param {string} className @param {...(Node|string)} children */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @param {string} title @param {Hop} hop @param {string} figure @param {...string} notes */
function hopCard(title, hop, figure, ...notes) {
  const since = hop.since ? ` for ${age(hop.since)}` : "";
  return element("div", `card hop ${hop.state}`,
    element("p", "", `${title}: `, element("span", "state", hop.state), since),
    element("p", "figure", figure),
    ...notes.filter(Boolean).map((note) => element("p", "faint", note)));
}

/** @param {Source} source @param {RelayStatus} report */
function flow(source, report) {
  const { seconds_until_full: full, seconds_to_drain: drain, lag_events: lag } = source;
  const arrow = () => element("div", "arrow", "→");
  return element("div", "flow",
    hopCard(source.name, source.intake, `${count(source.received_per_second)} in/s`,
      source.type + (lag === null ? "" : `, ${count(lag)} behind the hub`),
      source.lost_events ? `${count(source.lost_events)} recorded as lost` : ""),
    arrow(),
    hopCard("Log", report.log, `${count(source.pending_events)} waiting`,
      source.pending_events
        ? `${size(source.pending_bytes)}, oldest ${age(source.oldest_received_at)}` : "",
      full === null ? "" : `Full in ${span(full)} at this rate`,
      drain ? `Drained in ${span(drain)} at this rate` : ""),
    arrow(),
    hopCard("Zerobus", source.zerobus, `${count(source.delivered_per_second)} out/s`,
      source.table ?? "Its source is not in the config",
      ...source.routes.map((route) =>
        `${route.name} → ${route.table}: ${route.zerobus.state}, ${count(route.pending_events)} waiting`),
      source.dead_letters ? `Dead letters: ${count(source.dead_letters)}` : ""));
}

/** @param {RelayStatus} report */
function troubles(report) {
  const worstFirst = [...report.troubles].sort((a, b) => a.state.localeCompare(b.state));
  const cards = worstFirst.slice(0, MOST_TROUBLES_SHOWN).map((hop) =>
    element("div", `card trouble ${hop.state}`,
      element("p", "", element("span", "state", `${hop.part}: `), hop.last_error ?? ""),
      element("p", "faint", hop.advice ?? "")));
  const more = worstFirst.length - cards.length;
  const others = report.attention.filter(
    (line) => !report.troubles.some((hop) => line.startsWith(`${hop.part}: `)));
  if (more > 0) others.push(`And ${more} more; \`forebay status\` lists them.`);
  return [...cards, ...others.map((line) => element("div", "card trouble blocked", line))];
}

/** @param {string} id @param {Record<string, (moment: Moment) => number>} lines by class */
function chart(id, lines) {
  const svg = byId(id);
  const [left, right, top, bottom] = [44, svg.clientWidth - 2, 10, 110];
  const peak = Math.max(1, ...Object.values(lines).flatMap((value) => moments.map(value)));
  const step = 10 ** Math.floor(Math.log10(peak));
  const most = Math.ceil(peak / step) * step;
  const minutes = Math.min(60, Math.max(1,
    Math.ceil((now - Date.parse(moments[0]?.at ?? "")) / 60_000) || 1));
  /** @param {string} tag @param {Record<string, string|number>} attributes */
  const add = (tag, attributes, text = "") => {
    const shape = document.createElementNS(svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, `${value}`);
    svg.appendChild(shape).textContent = text;
  };
  /** @param {number} value */
  const y = (value) => bottom - (value / most) * (bottom - top);
  /** @param {Moment} moment */
  const x = (moment) =>
    Math.max(left, right - ((now - Date.parse(moment.at)) / minutes / 60_000) * (right - left));
  // Until the next drawing, this lets it shrink with the window.
  svg.setAttribute("viewBox", `0 0 ${svg.clientWidth} 130`);
  svg.replaceChildren();
  for (const value of [0, most / 2, most]) {
    add("line", { x1: left, x2: right, y1: y(value), y2: y(value) });
    add("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" },
      value.toLocaleString("en", { notation: "compact" }));
  }
  add("text", { x: left, y: 126 }, `${minutes} min ago`);
  add("text", { x: right, y: 126, "text-anchor": "end" }, "now");
  for (const [name, value] of Object.entries(lines)) {
    add("polyline", { class: name, points: moments.map((m) => `${x(m)},${y(value(m))}`).join(" ") });
  }
}

/** @param {Source} source */
function partitionRows(source) {
  const inOrder = source.lanes.filter((lane) => !lane.given_up || lane.pending_events).sort(
    (a, b) => a.partition.localeCompare(b.partition, "en", { numeric: true }));
  return inOrder.map((lane) => element("tr", "", ...[
    `${source.name} ${lane.partition}${lane.resend ? " (resent)" : ""}`,
    count(lane.pending_events), age(lane.oldest_received_at) || "–",
    lane.lag_events === null ? "–" : count(lane.lag_events),
    lane.durable, lane.acked, lane.checkpointed,
  ].map((cell) => element("td", "", `${cell}`))));
}

/** @param {string} state @param {string} text */
function say(state, text) {
  Object.assign(byId("verdict"), { className: state, textContent: text });
  document.title = `Forebay: ${text}`;
}

/** @param {RelayStatus} report */
function draw(report) {
  now = Date.parse(report.at);
  if (report.attention.length) say("blocked", "Needs attention");
  else if (report.troubles.length) say("waiting", "Waiting out an outage");
  else say("ok", "All is well");
  byId("uptime").textContent = `Up for ${age(report.started_at)}`;
  byId("troubles").replaceChildren(...troubles(report));
  byId("flows").replaceChildren(...report.sources.map((source) => flow(source, report)));
  const { log, lakebase } = report;
  byId("shared").replaceChildren(
    hopCard("Disk", log, "", `The log takes ${size(log.size_bytes)} of ${size(log.max_size_bytes)}`),
    hopCard("Lakebase", lakebase, "",
      lakebase.state === "off" ? "The log is the only checkpoint" : "Checkpoints follow acks"));
  chart("backlog", { in: (m) => m.pending_events });
  chart("rates", { in: (m) => m.received_per_second, out: (m) => m.delivered_per_second });
  byId("partitions").replaceChildren(...report.sources.flatMap(partitionRows));
}

/** @param {string} path */
async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(20_000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

async function refresh() {
  try {
    if (Date.now() - momentsFetchedAt >= HISTORY_EVERY_MS) {
      moments = await get("history");
      momentsFetchedAt = Date.now();
    }
    draw(await get("status"));
    document.body.classList.remove("stale");
  } catch {
    say("blocked", "The relay does not answer");
    document.body.classList.add("stale");
  }
  setTimeout(refresh, 2000);
}

refresh();
