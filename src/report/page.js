// Adds hovering, toggling, sorting and downloads to a page that is complete without them.
// Text from the records is only ever moved with textContent.
"use strict";

const HOVER_REACH = 36; // pixels
const ROWS_AT_A_TIME = 300;
const SVG = "http://www.w3.org/2000/svg";

const headings = [...document.querySelectorAll("#cases th")];
const rows = [...document.querySelectorAll("#cases tbody tr")]; // data-row indexes this

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Hovering

const tooltip = make("div", { id: "tooltip", role: "tooltip", hidden: true });

function nearestMark(svg, x, y) {
  let nearest = null;
  let least = HOVER_REACH;
  for (const mark of svg.querySelectorAll(".series:not(.off) [data-row]")) {
    const box = mark.getBoundingClientRect();
    const distance = Math.hypot(
      Math.max(box.left - x, 0, x - box.right),
      Math.max(box.top - y, 0, y - box.bottom),
    );
    if (distance < least) [nearest, least] = [mark, distance];
  }
  return nearest;
}

function describe(mark) {
  const shown = ["Vectors", "Filter", "Offered", "Recall", "QPS", "p50", "p99", "Parameters", "Flags"];
  const series = mark.parentNode.dataset.series;
  const name = mark.closest(".view").querySelector(`button[data-series="${series}"]`).textContent;
  const facts = make("dl");
  [...(rows[mark.dataset.row]?.cells ?? [])].forEach((cell, column) => {
    const [heading, text] = [headings[column].textContent, cell.textContent.trim()];
    if (text && shown.includes(heading)) facts.append(make("dt", {}, heading), make("dd", {}, text));
  });
  const value = `${mark.ownerSVGElement.ariaLabel}: ${mark.dataset.value}`;
  return [make("b", {}, name), make("p", {}, value), facts];
}

function hideTooltip() {
  document.querySelector(".near")?.classList.remove("near");
  tooltip.hidden = true;
}

function hover({ target, clientX: x, clientY: y }) {
  hideTooltip();
  const svg = target.closest?.("figure svg");
  const mark = svg && nearestMark(svg, x, y);
  if (!mark) return;
  mark.classList.add("near");
  tooltip.replaceChildren(...describe(mark));
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const page = document.documentElement;
  const left = x + 16 + width < page.clientWidth ? x + 16 : x - 16 - width;
  const top = y + 16 + height < page.clientHeight ? y + 16 : y - 16 - height;
  tooltip.style.left = `${Math.max(left, 8)}px`;
  tooltip.style.top = `${Math.max(top, 8)}px`;
}

// Downloading

function makeSvg(tag, attributes, text = "") {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// A file has no style sheet, so each element carries the style that it has on the page.
function copyWithStyles(svg) {
  const properties = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray",
    "opacity", "font-size", "font-weight", "text-anchor"];
  const copy = svg.cloneNode(true);
  const copies = copy.querySelectorAll("*");
  svg.querySelectorAll("*").forEach((element, i) => {
    const style = getComputedStyle(element);
    for (const name of properties) copies[i].setAttribute(name, style.getPropertyValue(name));
  });
  copy.querySelectorAll(".off").forEach((series) => series.remove());
  return copy;
}

// The legend, the workload and the caveats go under the picture, so that it stands alone.
function standalone(figure) {
  const svg = figure.querySelector("svg");
  const view = figure.closest(".view");
  const copy = copyWithStyles(svg);
  let { width, height } = svg.viewBox.baseVal;
  const addText = (element, x) => {
    const fill = getComputedStyle(element).color;
    for (const line of element.textContent.match(/\S.{0,70}(?=\s|$)|\S{1,71}/g) ?? [])
      copy.append(makeSvg("text", { x, y: (height += 17), fill, "font-size": 12 }, line));
  };
  for (const button of view.querySelectorAll('.legend [aria-pressed="true"]')) {
    const line = svg.querySelector(`[data-series="${button.dataset.series}"] .line`);
    if (!line) continue;
    const { stroke, strokeDasharray } = getComputedStyle(line);
    const d = `M0 ${height + 13}h24`;
    copy.append(makeSvg("path", { d, stroke, "stroke-width": 2, "stroke-dasharray": strokeDasharray }));
    addText(button, 32);
  }
  height += 6;
  view.querySelectorAll(".context, .caveats li").forEach((element) => addText(element, 0));
  const box = { x: -12, y: -12, width: width + 24, height: height + 28 };
  copy.prepend(makeSvg("rect", { ...box, fill: getComputedStyle(view.parentNode).backgroundColor }));
  copy.setAttribute("viewBox", Object.values(box).join(" "));
  copy.setAttribute("font-family", "Helvetica, Arial, sans-serif");
  return new XMLSerializer().serializeToString(copy);
}

function download(figure) {
  const name = `${figure.closest(".chart").id} ${figure.querySelector("svg").ariaLabel}`;
  const href = URL.createObjectURL(new Blob([standalone(figure)], { type: "image/svg+xml" }));
  make("a", { href, download: `${name.toLowerCase().replace(/\W+/g, "-")}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Charts

function toggleSeries(button) {
  const on = button.ariaPressed !== "true";
  button.ariaPressed = on;
  const drawn = `g[data-series="${button.dataset.series}"]`;
  button.closest(".view").querySelectorAll(drawn).forEach((g) => g.classList.toggle("off", !on));
}

function addViewMenu(chart) {
  const views = [...chart.querySelectorAll(".view")];
  if (views.length < 2) return;
  const options = views.map((view) => make("option", {}, view.firstChild.textContent));
  const menu = make("select", { ariaLabel: "Workload" }, ...options);
  menu.onchange = () => views.forEach((view, i) => (view.hidden = i !== menu.selectedIndex));
  menu.onchange();
  views[0].before(menu);
}

function setUpCharts() {
  document.querySelectorAll(".chart").forEach(addViewMenu);
  for (const figure of document.querySelectorAll("figure")) {
    const onclick = () => download(figure);
    figure.append(make("button", { className: "action", onclick }, "Download SVG"));
  }
  for (const button of document.querySelectorAll(".legend button"))
    button.onclick = () => toggleSeries(button);
  document.body.append(tooltip);
  document.addEventListener("pointermove", hover);
  document.addEventListener("pointerdown", hover);
  document.addEventListener("scroll", hideTooltip);
}

// The table

const SCALES = { ns: 1e-9, µs: 1e-6, ms: 1e-3, K: 1e3, M: 1e6, KiB: 2 ** 10, MiB: 2 ** 20,
  GiB: 2 ** 30, TiB: 2 ** 40 };

// "1.5M" and "45.0 µs" as numbers. "2B" is billions, and "2 B" bytes.
function numberIn(text) {
  const [, digits, space, suffix] = text.replaceAll(",", "").match(/^([-+.\de]*)( ?)(.*)/);
  return digits * (suffix === "B" && !space ? 1e9 : SCALES[suffix] ?? 1);
}

// Empty cells go last either way.
function sortedBy(column, direction) {
  const isText = headings[column].classList.contains("t");
  const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  return rows
    .map((row) => ({ row, text: row.cells[column].textContent.trim() }))
    .map(({ row, text }) => ({ row, empty: !text, key: isText ? text : numberIn(text) }))
    .sort((a, b) => a.empty - b.empty || direction * compare(a.key, b.key))
    .map(({ row }) => row);
}

function setUpTable() {
  const search = make("input", { type: "search", placeholder: "Filter cases" });
  const count = make("span", { className: "caption" });
  const more = make("button", { className: "action" }, "Show more");
  let order = rows;
  function show(limit = ROWS_AT_A_TIME) {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = order.filter((row) =>
      words.every((word) => [...row.cells].some((c) => c.textContent.toLowerCase().includes(word))));
    document.querySelector("#cases tbody").replaceChildren(...matches.slice(0, limit));
    count.textContent = `${Math.min(limit, matches.length)} of ${matches.length}`;
    more.hidden = matches.length <= limit;
    more.onclick = () => show(limit * 2);
  }
  headings.forEach((heading, column) => {
    heading.firstChild.onclick = () => {
      const ascending = heading.ariaSort !== "ascending";
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.ariaSort = ascending ? "ascending" : "descending";
      order = sortedBy(column, ascending ? 1 : -1);
      show();
    };
  });
  search.oninput = () => show();
  document.querySelector("#cases .scroll").before(make("div", { className: "tools" }, search, count, more));
  show();
}

setUpCharts();
if (rows.length) setUpTable();
