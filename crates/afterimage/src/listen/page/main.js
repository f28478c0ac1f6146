// Polls the status, and draws the pipeline.

import { drawChart } from "./chart.js";
import { byId, count, element, get, grid, quiet, tableName } from "./common.js";
import { showTrails } from "./trail.js";

const REFRESH_MILLISECONDS = 2000;
const COUNTS = ["loaded", "inserted", "updated", "deleted", "cleared"];
const KINDS = {
  postgres: "PostgreSQL", mysql: "MySQL", sqlite: "SQLite", kafka: "Kafka", jms: "JMS", trail: "Trail", file: "File",
};

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

function scaled(value, units) {
  const [size, unit] = units.findLast(([size]) => value >= size) ?? units[0];
  return `${+(value / size).toFixed(1)} ${unit}`;
}

const duration = (seconds) =>
  seconds === 0 ? "0 s" : scaled(seconds, [[0.001, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "days"]]);

const bytes = (size) => scaled(size, ["B", "KiB", "MiB", "GiB", "TiB"].map((unit, at) => [1024 ** at, unit]));

function drawState(state) {
  Object.assign(byId("state"), { hidden: !state, className: `badge ${state}`, textContent: state });
  document.body.classList.toggle("stale", state === "unreachable");
}

function drawFigures(status) {
  const figure = (name, text, needsAttention) =>
    element("div", "card", quiet(name), element("p", needsAttention ? "figure attention" : "figure", text));
  byId("figures").replaceChildren(
    figure("Transactions", count(status.transactions)),
    figure("Target commits", count(status.commits)),
    figure("Log kept at the source", status.retained_bytes === null ? "unknown" : bytes(status.retained_bytes)),
    figure("Retries", count(status.retries), status.retries > 0),
    figure("Parked", count(status.parked), status.parked > 0),
  );
}

function drawCharts({ lag_seconds: lag }, history) {
  const draw = (id, headline, note, ...chart) => {
    byId(id).querySelector(".headline").replaceChildren(headline, quiet(note));
    drawChart(byId(id).querySelector("svg"), ...chart);
  };
  const lags = history.map((it) => [it.uptime_seconds, it.lag_seconds]);
  const note = lag === null ? "" : lag === 0 ? "caught up" : "behind the source";
  draw("lag", lag === null ? "unknown" : duration(lag), note, lags, duration, 1);

  const rates = history.slice(1).map(({ uptime_seconds: time, changes }, at) => [
    time,
    (changes - history[at].changes) / (time - history[at].uptime_seconds),
  ]);
  draw("throughput", count(Math.round(rates.at(-1)?.[1] ?? 0)), "changes a second", rates, compact, 10);
}

function drawLoad({ load, load_totals: totals }) {
  byId("load").hidden = !totals;
  if (!totals) return;
  const { rows_read: read, rows_expected: expected, seconds_left: left } = totals;
  const bar = element("progress", "");
  if (expected > read) bar.value = read / expected;
  const figures = [
    `${count(totals.tables_done)} of ${count(totals.tables_total)} tables`,
    `${count(read)}${expected > read ? ` of about ${count(expected)}` : ""} rows`,
    ...(left === null ? [] : [`${duration(left)} left`]),
  ];
  const heading = element("h2", "", "Loading ", load ? tableName(load) : "", quiet(figures.join(", ")));
  byId("load").replaceChildren(heading, bar);
}

function drawError({ last_error: error, state }) {
  byId("error").hidden = !error;
  if (!error) return;
  byId("error").classList.toggle("current", state === "retrying");
  const when = `${error.time}${state === "retrying" ? ", trying again" : ""}`;
  replaceIfChanged(byId("error"), [
    element("h2", "", "Last error", quiet(when)),
    error.message === null ? quiet("Its text may quote rows, so it is hidden.") : element("p", "value", error.message),
    ...(error.fix ? [element("p", "", element("strong", "", "Fix: "), element("span", "value", error.fix))] : []),
  ]);
}

function drawTables(tables) {
  const headings = ["Table", ...COUNTS.map((name) => `#${name[0].toUpperCase()}${name.slice(1)}`)];
  const rows = tables.map((it) => [tableName(it), ...COUNTS.map((name) => (it[name] ? count(it[name]) : quiet("0")))]);
  replaceIfChanged(byId("tables"), [rows.length ? grid(headings, rows) : quiet("Nothing has been delivered yet.")]);
}

// A needless redraw would drop the selection of someone who is copying the text.
function replaceIfChanged(parent, children) {
  if (parent.textContent !== children.map((it) => it.textContent).join("")) parent.replaceChildren(...children);
}

function drawAccess(rowData) {
  byId("disabled").hidden = rowData !== "disabled";
  byId("unlock").hidden = rowData !== "needs_token";
  byId("unlock-reason").textContent = sessionStorage.getItem("token")
    ? "That is not the token."
    : "Enter the token to see row data and errors.";
}

async function refresh() {
  const status = await get("status.json");
  const name = status.pipeline ?? "Audit trail";
  document.title = `${name} · Afterimage`;
  byId("name").textContent = name;
  byId("version").textContent = `Afterimage ${status.version}`;
  drawState(status.state ?? "");
  drawAccess(status.row_data);
  showTrails(status.row_data === "shown" ? status.trails : []);
  if (status.pipeline === null) return;

  byId("pipeline").hidden = byId("metrics").hidden = false;
  const [source, target] = [status.source, status.target].map((kind) => KINDS[kind] ?? kind);
  byId("about").textContent = `${source} → ${target} · up ${duration(status.uptime_seconds)}`;
  drawError(status);
  drawFigures(status);
  drawLoad(status);
  drawTables(status.tables);
  drawCharts(status, await get("history.json"));
}

const tryRefresh = () => refresh().catch(() => drawState("unreachable"));

async function keepRefreshing() {
  await tryRefresh();
  setTimeout(keepRefreshing, REFRESH_MILLISECONDS);
}

byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value);
  byId("token").value = "";
  tryRefresh();
});

keepRefreshing();
