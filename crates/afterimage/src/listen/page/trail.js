// Browses a trail. The place is in the address's fragment, so that links and Back work.

import { byId, count, element, get, grid, quiet, tableName } from "./common.js";

let sides = [];
let latestDrawing = 0;

const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

const query = (parameters) =>
  new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined)).toString();

function link(text, changes) {
  const made = Object.assign(element("a", "", text), { href: `#${query({ ...place(), ...changes })}` });
  // A link to the same place changes no fragment, and should still show what is new.
  made.addEventListener("click", () => made.hash.slice(1) === location.hash.slice(1) && draw());
  return made;
}

function picker(label, choices, chosen, placeOf) {
  const select = element("select", "", ...choices.map((it) => element("option", "", it ?? `Every ${label}`)));
  select.ariaLabel = label;
  select.selectedIndex = Math.max(choices.indexOf(chosen), 0);
  select.addEventListener("change", () => (location.hash = query(placeOf(choices[select.selectedIndex]))));
  return select;
}

async function notifications({ side, schema, table, before }) {
  const { tables } = await get(`trail/tables?${query({ side })}`);
  const page = await get(`trail/notifications?${query({ side, schema, table, before })}`);
  const schemas = new Set(tables.map((it) => it.schema).filter(Boolean));
  const names = new Set(tables.filter((it) => schema === undefined || it.schema === schema).map((it) => it.table));
  const filters = [
    sides.length > 1 ? picker("side", sides, side, (side) => ({ side })) : "",
    schemas.size ? picker("schema", [undefined, ...schemas], schema, (schema) => ({ side, schema })) : "",
    picker("table", [undefined, ...names], table, (table) => ({ side, schema, table })),
  ];
  const headings = ["Transaction", "Table", "#Table number", "Session", "User", "Commit time (UTC)", "#File", "#Offset"];
  const rows = page.notifications.map((it) => [
    link(it.transaction_id, { notification: it.number }),
    tableName(it), it.table_number, it.session, it.user, it.commit_time, it.file, count(it.offset),
  ]);
  return [
    element("div", "bar", element("h2", "", "Transaction notifications"), ...filters),
    element("div", "scroll", rows.length ? grid(headings, rows) : quiet("There are none on this page.")),
    element("nav", "bar", link("Newest", { before: undefined }), page.next === null ? "" : link("Older →", { before: page.next })),
  ];
}

function fields({ before, after }) {
  const value = (tag, text) => element(tag, "", text === null ? element("i", "", "NULL") : text === "" ? '""' : text);
  const [old, fresh] = [before, after].map((row) => new Map(Object.entries(row ?? {})));
  const shown = [...new Set([...fresh.keys(), ...old.keys()])].map((name) => {
    const [was, is] = [old.get(name), fresh.get(name)];
    const isChanged = was !== undefined && is !== undefined && was !== is;
    const values = isChanged ? [value("del", was), " → ", value("ins", is)] : [value("span", is === undefined ? was : is)];
    return element("span", "field value", quiet(`${name} `), ...values);
  });
  return element("div", "", ...shown);
}

async function actions({ side, notification, skip }) {
  const page = await get(`trail/actions?${query({ side, notification, skip })}`);
  const { transaction_id: id = "", status, commit_time: time, user, session } = page.actions[0] ?? {};
  const heading = element("h2", "", `Transaction ${id}`, quiet([status, time, user, session].filter(Boolean).join(" · ")));
  const rows = page.actions.map((it) => [
    it.action, tableName(it), element("span", `badge ${it.operation}`, it.operation), fields(it),
  ]);
  return [
    element("div", "bar", heading, backLink()),
    element("div", "scroll", grid(["Action", "Table", "Operation", "Values"], rows)),
    element("nav", "bar", skip ? link("First", { skip: undefined }) : "", page.next === null ? "" : link("Next →", { skip: page.next })),
  ];
}

const backLink = () => link("← Notifications", { notification: undefined, skip: undefined });

async function draw() {
  const [drawing, here] = [++latestDrawing, place()];
  const failure = (error) => [element("div", "bar", element("p", "value", error.message), backLink())];
  const parts = sides.length ? await (here.notification ? actions : notifications)(here).catch(failure) : [];
  if (drawing !== latestDrawing) return;
  byId("trail").hidden = parts.length === 0;
  byId("trail").replaceChildren(...parts);
}

export function showTrails(available) {
  if (available.join() === sides.join()) return;
  sides = available;
  draw();
}

addEventListener("hashchange", draw);
