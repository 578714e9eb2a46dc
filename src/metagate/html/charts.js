// Draws the figures that charts.py describes. scripts.py joins this file with the other two.

const CONFIG = { displayModeBar: false, responsive: true, showTips: false };

/** The value that a colour of style.css has now, in the light or the dark scheme. */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** Undoes `scripts.pack`. */
function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let k = 0; k < binary.length; k++) bytes[k] = binary.charCodeAt(k);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function loadPlotly() {
  if (window.Plotly) return;
  const source = document.getElementById("plotly");
  const script = document.createElement("script");
  script.src = source.href ?? URL.createObjectURL(await unpack(source.textContent).blob());
  await new Promise((resolve, reject) => {
    Object.assign(script, { onload: resolve, onerror: reject });
    document.head.append(script);
  });
}

/** What all charts have in common. */
function template() {
  const axis = {
    automargin: true,
    gridcolor: colour("rule"),
    zerolinecolor: colour("soft"),
    exponentformat: "SI",
    minexponent: 6,
    separatethousands: true,
  };
  return {
    layout: {
      paper_bgcolor: colour("card"),
      plot_bgcolor: colour("card"),
      font: { family: "system-ui, sans-serif", size: 12, color: colour("soft") },
      margin: { l: 8, r: 14, t: 6, b: 24 },
      showlegend: false,
      // On a touch screen, a drag across a chart must scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      hoverlabel: { namelength: 40 },
      xaxis: { ...axis, zeroline: false, tickangle: 0 },
      yaxis: { ...axis, fixedrange: true, ticklabelstandoff: 4 },
    },
  };
}

async function drawChart(chart) {
  const resolve = (name) => colour(name.slice("var(--".length, -1));
  const withColours = (key, value) => {
    if (!key.endsWith("color")) return value;
    return Array.isArray(value) ? value.map(resolve) : resolve(value);
  };
  const spec = JSON.parse(chart.nextElementSibling.textContent, withColours);
  spec.layout.template = template();
  if (spec.candles) await drawCandles(chart, spec);
  else await Plotly.newPlot(chart, spec.data, spec.layout, CONFIG);
}
