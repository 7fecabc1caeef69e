// The prediction against a number or a date. Levels need no script: the page has bars for them.
function drawEffect({kind, label, points}, number) {
  if (kind === "levels") return;
  const isDate = kind === "date", written = label === null ? plain : percent;
  const day = time => new Date(time).toISOString().slice(0, 10);
  const known = points.filter(point => point.value !== null).map(({value, prediction, share, and_beyond}) => ({
    x: isDate ? Date.parse(`${value}Z`) : value, y: prediction, and_beyond,
    text: [`${isDate ? value.replace("T", " ") : price(value)}${and_beyond ? " and beyond" : ""}: ${written(prediction)}`, `${percent(share)} of the rows`],
  }));
  const canvas = byId(`effect-${number}`), missing = points.find(point => point.value === null);
  const ticks = {maxTicksLimit: isDate ? 3 : 5, ...(isDate ? {callback: day} : {format: {useGrouping: "min2"}})};
  const marks = {showLine: true, pointRadius: known.map(point => point.and_beyond ? 5 : 2), pointStyle: known.map(point => point.and_beyond ? "triangle" : "circle")};
  drawChart(canvas, [dots("", known, colour("amber"), marks)],
    axis("", {ticks}), axis("", {ticks: {maxTicksLimit: 5, callback: written}}));
  if (missing) canvas.parentElement.after(element("p", `Where it is missing: ${written(missing.prediction)}`, "quiet"));
}
