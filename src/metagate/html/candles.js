// Candles with trades. Plotly is given only what is in view, merged to as many candles as fit,
// so that a chart of millions of bars moves as quickly as one of a hundred.

const PIXELS_PER_CANDLE = 5;
const MOST_TRADES_IN_VIEW = 400;
const FEWEST_CANDLES = 10;

// These outlast a renewal of the page.
const chosenViews = new Map(); // by market
let fitsStops = false; // A stop is usually so far away that it would flatten the candles.

const toDate = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19);
const toSeconds = (date) => {
  const [day, time = "00:00"] = date.split(/[ T]/);
  return Date.parse(`${day}T${time.padEnd(5, ":00")}Z`) / 1000;
};

/** Undoes `candles._differences`. */
function restoreBars(steps, digits) {
  const size = steps.time.length;
  const [time, open, high, low, close] = Array.from({ length: 5 }, () => new Float64Array(size));
  const scale = 10 ** digits;
  for (let k = 0, now = 0, last = 0; k < size; k++) {
    const first = last + steps.gap[k];
    last = first + steps.body[k];
    time[k] = now += steps.time[k];
    open[k] = first / scale;
    close[k] = last / scale;
    high[k] = (Math.max(first, last) + steps.above[k]) / scale;
    low[k] = (Math.min(first, last) - steps.below[k]) / scale;
  }
  return { time, open, high, low, close, count: steps.count };
}

/** The index of the first candle that opens at `seconds` or later. */
function indexAt(times, seconds) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < seconds) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The candles from `first` up to `stop`, merged into at most about `room` of equal length. */
function mergeCandles(bars, first, stop, room) {
  let [total, longest] = [0, 1];
  for (let k = first; k < stop; k++) {
    total += bars.count[k];
    longest = Math.max(longest, bars.count[k]);
  }
  const length = Math.ceil(total / room / longest) * longest;
  const merged = { x: [], open: [], high: [], low: [], close: [] };
  for (let k = first; k < stop; ) {
    let [high, low, count] = [-Infinity, Infinity, 0];
    merged.x.push(toDate(bars.time[k]));
    merged.open.push(bars.open[k]);
    for (; k < stop && count < length; count += bars.count[k++]) {
      high = Math.max(high, bars.high[k]);
      low = Math.min(low, bars.low[k]);
    }
    merged.high.push(high);
    merged.low.push(low);
    merged.close.push(bars.close[k - 1]);
  }
  return { merged, length };
}

/** Entries, exits, the line between them and the stop, for the trades numbered in `shown`. */
function tradeTraces(trades, shown, { digits, unit, seconds }, now) {
  const { side, entry_time, entry_price, exit_time, exit_price, stop, result } = trades;
  const closed = shown.filter((k) => exit_time[k] !== null);
  const signed = (amount) => amount.toLocaleString("en", { signDisplay: "exceptZero" });
  const marks = (name, chosen, times, prices, symbol, paint, describe) => ({
    name,
    mode: "markers",
    x: chosen.map((k) => toDate(times[k])),
    y: chosen.map((k) => prices[k]),
    text: chosen.map((k) => `${name} at ${prices[k]?.toFixed(digits)}${describe?.(k) ?? ""}`),
    hoverinfo: "x+text",
    marker: { symbol, size: name === "exit" ? 9 : 14, color: colour(paint), line: { color: colour("card"), width: 1 } },
  });
  const lines = (name, chosen, from, to, paint, dash) => ({
    name,
    mode: "lines",
    x: chosen.flatMap((k) => [toDate(entry_time[k]), toDate(exit_time[k] ?? now + seconds), null]),
    y: chosen.flatMap((k) => [from[k], to[k], null]),
    hoverinfo: name === "stop" ? "y+name" : "skip",
    line: { color: colour(paint), width: 1.5, dash },
  });
  const entered = (wanted) => shown.filter((k) => side[k] === wanted);
  const outcome = (k) => (result[k] === null ? "" : `: ${signed(result[k])} ${unit}`);
  return [
    lines("stop", shown.filter((k) => stop[k] !== null), stop, stop, "bad", "dash"),
    lines("held", closed, entry_price, exit_price, "ink", "dot"),
    marks("exit", closed, exit_time, exit_price, "x", "ink", outcome),
    marks("buy", entered(1), entry_time, entry_price, "triangle-up", "c0"),
    marks("sell", entered(-1), entry_time, entry_price, "triangle-down", "c1"),
  ];
}

function priceRange(prices) {
  const known = prices.filter((price) => price !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const margin = (high - low || Math.abs(high) / 1000 || 1) * 0.06;
  return [low - margin, high + margin];
}

async function drawCandles(chart, { data, layout, candles: about }) {
  const { bars: steps, trades } = await unpack(about.packed).json();
  const bars = restoreBars(steps, about.digits);
  const box = chart.closest(".candles");
  const size = bars.time.length;
  // A live trade can be newer than the last closed bar.
  const end = [...trades.entry_time, ...trades.exit_time].reduce(
    (latest, time) => Math.max(latest, time ?? 0),
    bars.time[size - 1] + about.seconds,
  );
  const room = () => Math.max(chart.clientWidth / PIXELS_PER_CANDLE, 100);
  const market = chart.closest("[data-market]")?.dataset.market;
  let view;

  /** Shows the candles from index `first` up to `stop`, moved to lie within the bars. */
  function show(first, stop) {
    const width = Math.min(Math.max(Math.round(stop - first), FEWEST_CANDLES), size);
    first = Math.min(Math.max(Math.round(first), 0), size - width);
    view = [first, first + width];
    const [from, to] = [bars.time[first], bars.time[first + width] ?? end];
    const { merged, length } = mergeCandles(bars, ...view, room());
    const inView = [...trades.side.keys()].filter(
      (k) => trades.entry_time[k] <= to && (trades.exit_time[k] ?? end) >= from,
    );
    const isCrowded = inView.length > MOST_TRADES_IN_VIEW;
    const shown = isCrowded ? [] : inView;
    const stops = shown.map((k) => trades.stop[k]).filter((price) => price !== null);
    const fills = shown.flatMap((k) => [trades.entry_price[k], trades.exit_price[k]]);
    const [low, high] = priceRange([...merged.low, ...merged.high, ...fills, ...(fitsStops ? stops : [])]);
    box.querySelector("[role=status]").textContent =
      (stops.some((stop) => stop < low || stop > high) ? "Press Stops to see those that are far away. " : "") +
      (length > 1 ? `Each candle here is ${length.toLocaleString("en")} bars. ` : "") +
      (isCrowded ? "Zoom in to see the trades." : "");
    const look = (name) => ({ line: { color: colour(name), width: 1 } });
    const prices = { type: "candlestick", name: "", increasing: look("good"), decreasing: look("bad") };
    const marks = tradeTraces(trades, shown, about, end);
    const margin = (length * about.seconds) / 2;
    const drawn = structuredClone(layout);
    drawn.xaxis.range = [toDate(from - margin), toDate(to + margin)];
    drawn.yaxis.range = [low, high];
    return Plotly.react(chart, [{ ...prices, ...merged }, ...marks, ...data], drawn, CONFIG);
  }

  const moves = {
    earlier: (first, stop, width) => [first - width / 2, stop - width / 2],
    later: (first, stop, width) => [first + width / 2, stop + width / 2],
    in: (first, stop, width) => [first + width / 3, stop - width / 3],
    out: (first, stop, width) => [first - width, stop + width],
    all: () => [0, size],
  };
  /** The reader's own view is kept when the page is drawn again. */
  const choose = (first, stop) => {
    const drawing = show(first, stop);
    chosenViews.set(market, view.map((k) => bars.time[k] ?? Infinity));
    return drawing;
  };
  box.querySelector(".controls").onclick = ({ target }) => {
    if (target.value === "stops") {
      target.ariaPressed = fitsStops = !fitsStops;
      show(...view);
    } else if (target.value) choose(...moves[target.value](...view, view[1] - view[0]));
  };
  box.showTimes = (from, to) => {
    const [first, last] = [indexAt(bars.time, from), indexAt(bars.time, to)];
    choose(first - 30, last + 31);
  };

  Plotly.purge(chart);
  const chosenView = chosenViews.get(market);
  if (chosenView) await show(...chosenView.map((seconds) => indexAt(bars.time, seconds)));
  else await show(size - Math.floor(room() * 0.6), size);
  chart.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
    choose(...chart.layout.xaxis.range.map((date) => indexAt(bars.time, toSeconds(date))));
  });
}
