// Starts a page: its charts, its sortable tables and, on a served page, its renewal.

const RENEW_SECONDS = 15;
const RENEW_SECONDS_WHILE_PENDING = 2;

async function drawCharts(within = [document]) {
  delete document.body.dataset.drawn;
  const charts = within
    .flatMap((part) => [...part.querySelectorAll(".chart")])
    .filter((chart) => !chart.closest("details:not([open])")); // It is drawn when it is opened.
  if (charts.length) await loadPlotly();
  for (const chart of charts) {
    await drawChart(chart);
    await new Promise((resolve) => setTimeout(resolve)); // lets the browser show it
  }
  document.body.dataset.drawn = "";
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

/** A page of several markets has each one's candles in a folded section. */
async function showTrade({ from, to, market }) {
  const folded = [...document.querySelectorAll("details")].find((one) => one.dataset.market === market);
  const box = (folded ?? document).querySelector(".candles");
  if (folded && !folded.open) {
    folded.open = true;
    await drawCharts([folded]);
  }
  box?.showTimes?.(Number(from), Number(to));
  box?.scrollIntoView({ block: "nearest" });
}

/** Replaces only the parts that have changed, so that the rest keep their zoom, order and scroll. */
async function keepRenewing(outdated) {
  const main = document.querySelector("main");
  let sources = [...main.children].map((part) => part.outerHTML);
  while (true) {
    const isPending = main.querySelector("[data-pending]");
    const seconds = isPending ? RENEW_SECONDS_WHILE_PENDING : RENEW_SECONDS;
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    const page = await fetchPage().catch(() => null);
    outdated.hidden = page !== null;
    document.title = page?.title ?? "No answer: metagate";
    if (!page) continue;
    const parts = [...page.querySelector("main").children];
    const fresh = parts.map((part) => part.outerHTML);
    if (fresh.length !== sources.length) return location.reload(); // The daemon was upgraded.
    const changed = parts.filter((part, k) => fresh[k] !== sources[k]);
    for (const part of changed) {
      const old = main.children[parts.indexOf(part)];
      for (const chart of old.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
      old.replaceWith(part);
    }
    sources = fresh;
    await drawCharts(changed).catch(console.error);
  }
}

async function fetchPage() {
  // The page's own address may hold a password, which fetch refuses.
  const address = location.origin + location.pathname + location.search;
  const reply = await fetch(address, { signal: AbortSignal.timeout(10_000) });
  return reply.ok ? new DOMParser().parseFromString(await reply.text(), "text/html") : null;
}

document.addEventListener("click", ({ target }) => {
  const [head, trade] = [target.closest(".sortable th"), target.closest("[data-from]")];
  if (head) sortTable(head);
  else if (trade) showTrade(trade.dataset);
  const folded = target.closest("summary")?.parentElement;
  if (folded) setTimeout(() => drawCharts([folded])); // It opens only after this click.
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts());
const outdated = document.getElementById("outdated");
if (outdated) keepRenewing(outdated);
await drawCharts();
