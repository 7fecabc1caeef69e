// What all charts share: the page's colours, and values on hover and by keyboard.
// A point is {x, y, text}, and `text` has the lines that describe it. Users' text never becomes markup.
const byId = id => document.getElementById(id);
const element = (tag, textContent = "", className = "") => Object.assign(document.createElement(tag), {textContent, className});
const whole = value => value.toLocaleString("en-US");
const plain = value => value.toLocaleString("en-US", {maximumSignificantDigits: 4});
const price = value => value.toLocaleString("en-US", {maximumSignificantDigits: 12});
const percent = share => `${+(100 * share).toFixed(1)}%`;
const fixed = score => score.toFixed(4);
const colour = name => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const PALETTE = ["#3b82f6", "#10a56f", "#e5484d", "#9b6df0", "#0ea5c4", "#a9793f", "#e357a2", "#7d8796"];

Chart.defaults.font = {...Chart.defaults.font, family: "system-ui, sans-serif", size: 13};
Chart.defaults.animation = false;
Chart.defaults.locale = "en-US";
Chart.defaults.maintainAspectRatio = false;

// Only points with a text can be pointed at, so that a band or a guide line never hides a value.
function describedPoints(chart) {
  return chart.data.datasets.flatMap((series, datasetIndex) => !chart.isDatasetVisible(datasetIndex) ? [] :
    series.data.flatMap((point, index) => point.text ? [{point, datasetIndex, index, element: chart.getDatasetMeta(datasetIndex).data[index]}] : []));
}

Chart.Interaction.modes.described = (chart, event) => {
  const {x, y} = Chart.helpers.getRelativePosition(event, chart);
  const distance = item => Math.hypot(item.element.x - x, (item.element.y - y) / 4);
  return describedPoints(chart).sort((a, b) => distance(a) - distance(b)).slice(0, 1);
};

function line(label, data, stroke, more = {}) {
  return {label, data, showLine: true, borderColor: stroke, backgroundColor: stroke, borderWidth: 2, pointRadius: 0, pointHoverRadius: 5, ...more};
}

const dots = (label, data, stroke, more = {}) => line(label, data, stroke, {showLine: false, pointRadius: 4, clip: false, ...more});
const guide = data => line("", data, colour("quiet"), {borderWidth: 1, borderDash: [4, 4]});

function axis(title, more = {}) {
  return {
    type: "linear", grid: {color: colour("line")}, title: {display: Boolean(title), text: title, color: colour("quiet")},
    ...more, ticks: {color: colour("quiet"), maxTicksLimit: 7, maxRotation: 0, ...more.ticks},
  };
}

function countAxis(total) {
  if (total <= 20) return axis("number of features", {min: 1, max: Math.max(2, total), ticks: {precision: 0}});
  const steps = total > 300 ? [1] : [1, 2, 5];
  const ticks = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap(power => steps.map(step => ({value: step * power})));
  return axis("number of features", {
    type: "logarithmic", min: 1, max: total, ticks: {callback: whole, maxTicksLimit: 12},
    afterBuildTicks: scale => { scale.ticks = ticks.filter(tick => tick.value <= total); },
  });
}

// `marker()` gives the x of an upright line, and `onPick(point)` hears of a click or of Enter.
function drawChart(canvas, datasets, x, y, {marker, onPick} = {}) {
  const legend = {
    display: datasets.filter(series => series.label).length > 1, position: "bottom",
    labels: {filter: item => item.text, boxWidth: 12, color: colour("text")()},
  };
  const chart = new Chart(canvas, {
    type: "scatter",
    data: {datasets},
    options: {
      scales: {x, y},
      interaction: {mode: "described"},
      onClick: (_, [item]) => item && onPick?.(datasets[item.datasetIndex].data[item.index]),
      plugins: {legend, tooltip: {displayColors: false, callbacks: {title: () => "", label: item => item.raw.text}}},
    },
    plugins: marker ? [{id: "marker", beforeDatasetsDraw: chart => drawMarker(chart, marker())}] : [],
  });
  followKeys(chart, onPick);
  return chart;
}

function drawMarker({ctx, chartArea, scales}, value) {
  ctx.save();
  ctx.fillStyle = colour("text")();
  ctx.fillRect(scales.x.getPixelForValue(value) - 0.75, chartArea.top, 1.5, chartArea.height);
  ctx.restore();
}

function followKeys(chart, onPick) {
  let at = -1;
  const highlight = items => {
    chart.setActiveElements(items);
    chart.tooltip.setActiveElements(items, {x: 0, y: 0});
    chart.update();
  };
  chart.canvas.addEventListener("blur", () => highlight([]));
  chart.canvas.addEventListener("keydown", event => {
    const items = describedPoints(chart).sort((a, b) => a.point.x - b.point.x);
    const next = {ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: items.length - 1, Enter: at}[event.key];
    if (next === undefined || !items.length) return;
    event.preventDefault();
    at = Math.max(0, Math.min(items.length - 1, next));
    if (event.key === "Enter") onPick?.(items[at].point);
    highlight([items[at]]);
    byId("spoken").textContent = items[at].point.text.join(", ");
  });
}

// A canvas does not follow the style sheet by itself.
for (const query of ["print", "(prefers-color-scheme: dark)"]) {
  matchMedia(query).addEventListener("change", () => {
    for (const chart of Object.values(Chart.instances)) {
      chart.options.plugins.legend.labels.color = colour("text")();
      chart.resize();
      chart.update();
    }
  });
}
