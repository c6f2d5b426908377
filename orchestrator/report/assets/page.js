"use strict";

const ROWS_PER_PAGE = 25;
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;
const PLOT_OPTIONS = {
  responsive: true,
  displaylogo: false,
  displayModeBar: IS_TOUCH ? false : "hover",
  modeBarButtons: [["resetScale2d", "toImage"]],
};

/** After Back, a browser puts menus and boxes as they were left, and tells no listener of theirs. */
function whenShown(action) {
  addEventListener("pageshow", () => setTimeout(action));
}

function dataOf(element) {
  return JSON.parse(element.querySelector("script").textContent);
}

function drawVisibleFigures() {
  for (const figure of document.querySelectorAll(".charts:not([hidden]) figure")) {
    const plot = figure.querySelector(".plot");
    if (plot.data) {
      Plotly.Plots.resize(plot); // the window may have changed while it was hidden
      continue;
    }
    const { data, layout } = dataOf(figure);
    delete layout.height; // its box has that, and a fixed height would stop it from resizing
    if (IS_TOUCH) layout.dragmode = false; // a finger on a figure scrolls the page
    Plotly.newPlot(plot, data, layout, PLOT_OPTIONS);
  }
}

function showChoice(menu) {
  const groups = menu.closest("section").querySelectorAll(".charts");
  groups.forEach((group, index) => (group.hidden = index !== menu.selectedIndex));
}

function followMenus() {
  document.querySelectorAll("select").forEach(showChoice);
  drawVisibleFigures();
}

const COMPARISONS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "=": (a, b) => a === b,
  "==": (a, b) => a === b,
  "!=": (a, b) => a !== b,
};

/** A test of a row: a condition on a column, such as "yield > 60", or else text to look for. */
function testFor(term, header) {
  const [, name, sign, typed] = term.match(/^(.+?)\s*([<>!=]=|[<>=])\s*(.+)$/) ?? [];
  const lower = (text) => text.toLowerCase();
  const isNamed = (fold) => (each) => fold(each) === fold(name) || fold(each).startsWith(`${fold(name)} (`);
  const column = name ? [String, lower].map((fold) => header.findIndex(isNamed(fold))).find((at) => at >= 0) : undefined;
  if (column === undefined) return (row) => lower(row.join(" ")).includes(lower(term));
  const [text, number] = [lower(typed.replace(/^(["'])(.*)\1$/, "$2")), parseFloat(typed.replace(",", "."))];
  return ({ [column]: cell }) =>
    cell !== null &&
    (typeof cell === "number" ? COMPARISONS[sign](cell, number) : COMPARISONS[sign](lower(String(cell)), text));
}

/** Numbers by size and text by alphabet, with empty cells last in either direction. */
function byColumn(column, direction) {
  const alphabet = new Intl.Collator(undefined, { numeric: true });
  return ({ [column]: a }, { [column]: b }) => {
    if (a === null || b === null) return (a === null) - (b === null);
    const areNumbers = typeof a === "number" && typeof b === "number";
    return direction * (areNumbers ? a - b : alphabet.compare(a, b));
  };
}

function connectListing(section) {
  const { header, rows, best } = dataOf(section);
  const headings = [...section.querySelectorAll("th")];
  const search = section.querySelector("input");
  const [previous, next] = section.querySelectorAll(".pager button");
  const isNumber = headings.map((_, column) => rows.every((row) => typeof row[column] !== "string"));

  function addRow(body, cells) {
    const row = body.insertRow();
    row.className = best.includes(cells[0]) ? "best" : cells[1];
    cells.forEach((value, column) => {
      const cell = row.insertCell();
      cell.textContent = cell.title = value ?? "";
      cell.classList.toggle("number", isNumber[column]);
    });
  }

  function show(first) {
    const terms = search.value.trim().split(/\s+and\s+/i).filter(Boolean);
    const tests = terms.map((term) => testFor(term, header));
    const found = rows.filter((row) => tests.every((test) => test(row)));
    const last = Math.min(first + ROWS_PER_PAGE, found.length);
    const body = section.querySelector("tbody");
    body.replaceChildren();
    for (const cells of found.slice(first, last)) addRow(body, cells);
    const [from, to, total] = [first + 1, last, found.length].map((n) => n.toLocaleString("en-GB"));
    section.querySelector("output").value = last ? `${from} to ${to} of ${total}` : "No trial matches";
    previous.disabled = first === 0;
    next.disabled = last === found.length;
    previous.onclick = () => show(first - ROWS_PER_PAGE);
    next.onclick = () => show(last);
  }

  headings.forEach((heading, column) => {
    heading.classList.toggle("number", isNumber[column]);
    heading.addEventListener("click", () => {
      const rising = heading.ariaSort !== "ascending";
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = rising ? "ascending" : "descending";
      rows.sort(byColumn(column, rising ? 1 : -1));
      show(0);
    });
  });
  headings[0].ariaSort = "ascending";
  search.addEventListener("input", () => show(0));
  whenShown(() => show(0));
  show(0);
}

document.querySelectorAll("#trials").forEach(connectListing);
document.querySelectorAll("select").forEach((menu) => menu.addEventListener("change", followMenus));
whenShown(followMenus);
followMenus();
