// What the page's parts share. Text reaches the document only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const quiet = (...children) => element("span", "quiet", ...children);

export const count = (number) => number.toLocaleString("en");

export const tableName = ({ schema, table }) =>
  element("span", "", quiet(schema ? `${schema}.` : ""), table);

// A heading that starts with # stands over numbers.
export function grid(headings, rows) {
  const classes = headings.map((heading) => (heading.startsWith("#") ? "number" : ""));
  const row = (tag, cells) => element("tr", "", ...cells.map((it, at) => element(tag, classes[at], it)));
  const head = row("th", headings.map((heading) => heading.replace("#", "")));
  const body = element("tbody", "", ...rows.map((cells) => row("td", cells)));
  return element("table", "", element("thead", "", head), body);
}

export async function get(path) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token.replace(/[^!-~]/g, "")}` } : {};
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(15000) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
