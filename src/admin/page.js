// Draws /status and /history. Whatever the relay says goes into the page as text, never as markup.
"use strict";

/**
 * @typedef {{state: string, since: ?string, part: ?string, kind: ?string, last_error: ?string,
 *   advice: ?string}} Hop
 * @typedef {{sent_bytes: number, received_bytes: number, bytes_a_month: ?number}} Bytes
 * @typedef {Bytes & {hop: string, name: string, local: boolean}} Link
 * @typedef {{target: string, bytes: number, spent_bytes: number,
 *   seconds_until_spent: ?number}} Budget
 * @typedef {{pending_events: number, pending_bytes: number, oldest_received_at: ?string,
 *   lag_events: ?number}} Backlog
 * @typedef {Backlog & {partition: string, purpose: string, state: string, durable: number,
 *   acked: number, checkpointed: number}} Lane
 * @typedef {{table: ?string, zerobus: Hop, pending_events: number,
 *   delivered_per_second: number}} Table
 * @typedef {{id: ?string, user: ?string, address: ?string, why: string}} Refusal
 * @typedef {{connected: object[], refused: Refusal[]}} Clients
 * @typedef {Backlog & {clients: ?Clients, name: string, type: string, table: ?string, intake: Hop, log: Hop,
 *   zerobus: Hop, most_events_are_bad: boolean, losses_of_unknown_size: number,
 *   received_per_second: number, delivered_per_second: number, seconds_until_full: ?number,
 *   seconds_to_drain: ?number, dead_letters: number, lost_events: number, lanes: Lane[],
 *   left_out_records: number, kept_since: ?string,
 *   empty_events: number, own_table: ?Table, routes: (Table & {name: string})[]}} Source
 * @typedef {{at: string, started_at: string, gateway_name: string, verdict: string,
 *   attention: string[], warnings: string[], troubles: Hop[], uplink: Bytes, links: Link[],
 *   trouble_groups: (Hop & {title: string, parts: string[]})[], data_budgets: Budget[], lakebase: Hop,
 *   log: Hop & {size_bytes: number, max_size_bytes: number}, sources: Source[]}} RelayStatus
 * @typedef {{at: string, pending_events: number, received_per_second: number,
 *   delivered_per_second: number}} Moment
 */

const STALE_AFTER_MS = 6000;
const HISTORY_EVERY_MS = 10_000;
let now = 0; // by the relay's clock, which may not be the browser's
/** @type {Moment[]} */
let moments = [];
let momentsFetchedAt = 0;
let lastReportAt = "";
let lastNewsAt = Date.now(); // when a report last differed from the one before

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

/** Text in which commands stand between backticks. @param {string} text */
const withCode = (text) =>
  text.split("`").map((piece, index) => (index % 2 ? element("code", "", piece) : piece));

/**
 * Changes only what differs, so that text which has not changed stays selected.
 * @param {Node} parent @param {Node[]} wanted
 */
function update(parent, wanted) {
  wanted.forEach((node, index) => {
    const present = parent.childNodes[index];
    if (!present) parent.appendChild(node);
    else if (present.nodeName !== node.nodeName) parent.replaceChild(node, present);
    else if (present instanceof Element && node instanceof Element) {
      present.className = node.className;
      update(present, Array.from(node.childNodes));
    } else if (present.nodeValue !== node.nodeValue) {
      present.nodeValue = node.nodeValue;
    }
  });
  while (parent.childNodes.length > wanted.length) parent.childNodes[wanted.length].remove();
}

/** @param {string} title @param {Hop} hop @param {string} figure @param {...string} notes */
function hopCard(title, hop, figure, ...notes) {
  const since = hop.since ? ` for ${age(hop.since)}` : "";
  const state = hop.kind === "pause" ? "paused" : hop.state;
  return element("div", `card hop ${hop.state}`,
    element("p", "", `${title}: `, element("span", "state", state), since),
    element("p", "figure", figure),
    ...notes.filter(Boolean).map((note) => element("p", "faint", note)));
}

/** @param {Source} source */
function lost({ lost_events: known, losses_of_unknown_size: unknown }) {
  if (!unknown) return known ? `${count(known)} recorded as lost` : "";
  return `An unknown number recorded as lost${known ? ` (at least ${count(known)})` : ""}`;
}

/** @param {?Clients} clients */
function clientNotes(clients) {
  if (!clients) return [];
  return [`Clients connected: ${count(clients.connected.length)}`,
    ...clients.refused.slice(0, 3).map(({ id, address, why }) => `Refused ${id ?? address}: ${why}`)];
}

/** One card for each of the source's tables. @param {Source} source */
function tableCards(source) {
  /** @param {string} title @param {Table} table */
  const card = (title, table) =>
    hopCard(title, table.zerobus, `${count(table.delivered_per_second)} out/s`,
      table.table ?? "Its source is not in the config",
      source.own_table ? `${count(table.pending_events)} waiting` : "");
  return [card("Zerobus", source.own_table ?? source),
    ...source.routes.map((route) => card(`Route ${route.name}`, route))];
}

/** @param {Source} source */
function flow(source) {
  const { seconds_until_full: full, seconds_to_drain: drain, lag_events: lag } = source;
  const arrow = () => element("div", "arrow", "→");
  return element("div", "flow",
    hopCard(source.name, source.intake, `${count(source.received_per_second)} in/s`,
      source.type + (lag === null ? "" : `, ${count(lag)} behind the hub`),
      ...clientNotes(source.clients), lost(source)),
    arrow(),
    hopCard("Log", source.log, `${count(source.pending_events)} waiting`,
      source.pending_events
        ? `${size(source.pending_bytes)}, oldest ${age(source.oldest_received_at)}` : "",
      full === null ? "" : `Full in ${span(full)} at this rate`,
      drain ? `Drained in ${span(drain)} at this rate` : "",
      source.dead_letters ? `Dead letters: ${count(source.dead_letters)}` : "",
      source.empty_events ? `Empty events, with no row: ${count(source.empty_events)}` : "",
      source.left_out_records ? `Records left out: ${count(source.left_out_records)}` : "",
      source.kept_since ? `Keeps the last ${age(source.kept_since)}` : "",
      source.most_events_are_bad ? "Most events are bad" : ""),
    arrow(),
    element("div", "tables", ...tableCards(source)));
}

/** @param {RelayStatus} report */
function troubles(report) {
  const cards = report.trouble_groups.map(({ title, part, parts, state, last_error, advice }) => {
    const why = `${parts.length > 1 ? `as on ${part}: ` : ""}${last_error}`;
    return element("div", `card trouble ${state}`,
      element("p", "", element("span", "state", `${title}: `), ...withCode(why)),
      element("p", "faint", ...withCode(advice ?? "")));
  });
  const others = report.attention.filter(
    (line) => !report.troubles.some((hop) => line === `${hop.part}: ${hop.last_error}`));
  /** @param {string} state @param {string[]} lines */
  const notes = (state, lines) =>
    lines.map((line) => element("div", `card trouble ${state}`, ...withCode(line)));
  return [...notes("blocked", others), ...cards, ...notes("waiting", report.warnings)];
}

/** @param {RelayStatus} report */
function linkLines(report) {
  /** @param {string} title @param {Bytes} link */
  const line = (title, link) =>
    `${title.trim()}: ${size(link.sent_bytes)} sent, ${size(link.received_bytes)} received`
    + (link.bytes_a_month === null ? "" : `; ${size(link.bytes_a_month)} a month at this rate`);
  /** @param {boolean} local */
  const lines = (local) => report.links.filter((link) => link.local === local)
    .map((link) => line(`${local ? "Local " : ""}${link.hop} ${link.name}`, link));
  const hops = [line("The uplink, in all", report.uplink), ...lines(false), ...lines(true)];
  const budgets = report.data_budgets.map((budget) =>
    `Data budget of ${budget.target}: ${size(budget.spent_bytes)} of ${size(budget.bytes)} spent`
    + (budget.seconds_until_spent ? `; runs out in ${span(budget.seconds_until_spent)}` : ""));
  return [...hops, ...budgets].map((line) => element("p", "faint", line));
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
  const inOrder = source.lanes.filter((lane) => lane.state !== "handed_over" || lane.pending_events)
    .sort((a, b) => a.partition.localeCompare(b.partition, "en", { numeric: true }));
  return inOrder.map((lane) => element("tr", "", ...[
    `${source.name} ${lane.partition}${lane.purpose === "intake" ? "" : ` (${lane.purpose})`}`,
    count(lane.pending_events), age(lane.oldest_received_at) || "–",
    lane.lag_events === null ? "–" : count(lane.lag_events),
    ...[lane.durable, lane.acked, lane.checkpointed].map((at) => (at < 0 ? "–" : at)),
  ].map((cell) => element("td", "", `${cell}`))));
}

/** @param {string} state @param {string} text */
function say(state, text) {
  byId("verdict").className = state;
  if (byId("verdict").textContent !== text) byId("verdict").textContent = text;
  document.title = `Forebay: ${text}`;
}

/** @param {RelayStatus} report */
function draw(report) {
  now = Date.parse(report.at);
  if (report.verdict === "attention") say("blocked", "Needs attention");
  else if (report.verdict === "warning") say("waiting", "Not all is well");
  else say("ok", "All is well");
  update(byId("uptime"), [new Text(report.gateway_name), new Text(`, up for ${age(report.started_at)}`)]);
  update(byId("troubles"), troubles(report));
  update(byId("flows"), report.sources.map((source) => flow(source)));
  update(byId("links"), linkLines(report));
  const { log, lakebase } = report;
  update(byId("shared"), [
    hopCard("Disk", log, "", `The log takes ${size(log.size_bytes)} of ${size(log.max_size_bytes)}`),
    hopCard("Lakebase", lakebase, "",
      lakebase.state === "off" ? "The log is the only checkpoint" : "Checkpoints follow acks")]);
  chart("backlog", { in: (m) => m.pending_events });
  chart("rates", { in: (m) => m.received_per_second, out: (m) => m.delivered_per_second });
  update(byId("partitions"), report.sources.flatMap(partitionRows));
}

/** @param {string} path */
async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(20_000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

function showAge() {
  const silence = Date.now() - lastNewsAt;
  document.body.classList.toggle("stale", silence > STALE_AFTER_MS);
  if (silence <= STALE_AFTER_MS) return;
  say("blocked", `The relay does not answer${lastReportAt && `; this is ${span(silence / 1000)} old`}`);
}

async function refresh() {
  try {
    if (Date.now() - momentsFetchedAt >= HISTORY_EVERY_MS) {
      moments = await get("history");
      momentsFetchedAt = Date.now();
    }
    const report = await get("status");
    if (report.at !== lastReportAt) {
      [lastReportAt, lastNewsAt] = [report.at, Date.now()];
      draw(report);
    }
  } catch {
    // showAge says so.
  }
  showAge();
  setTimeout(refresh, 2000);
}

setInterval(showAge, 1000);

refresh();
