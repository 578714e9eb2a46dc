// Starts a page: its charts, its sortable tables and, on a served page, its renewal.

async function drawCharts() {
  delete document.body.dataset.drawn;
  const charts = [...document.querySelectorAll(".chart")];
  if (charts.length) await loadPlotly();
  for (const chart of charts) {
    await drawChart(chart);
    await new Promise((resolve) => setTimeout(resolve)); // lets the browser show it
  }
  document.body.dataset.drawn = charts.length;
}

/** Sorts by a column, smallest first, and the other way on a second click. */
function sortTable(head) {
  const body = head.closest("table").tBodies[0];
  const direction = head.ariaSort === "ascending" ? -1 : 1;
  for (const other of head.parentElement.children) other.ariaSort = null;
  head.ariaSort = direction > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[head.cellIndex].textContent.trim();
  const number = (row) => Number(text(row).replace(/[,%]/g, ""));
  const compare = (a, b) => number(a) - number(b) || text(a).localeCompare(text(b));
  body.append(...[...body.rows].sort((a, b) => direction * compare(a, b)));
  body.closest(".scroll").scrollTop = 0;
}

function showTrade({ from, to }) {
  const box = document.querySelector(".candles");
  box?.showTimes?.(Number(from), to ? Number(to) : null);
  box?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", ({ target }) => {
  const [head, trade] = [target.closest(".sortable th"), target.closest("[data-from]")];
  if (head) sortTable(head);
  else if (trade) showTrade(trade.dataset);
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
await drawCharts();
