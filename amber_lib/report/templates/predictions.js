// The charts of what the final model predicts.
const shareAxis = (title, more = {}) => axis(title, {min: 0, ticks: {callback: percent}, ...more});

function drawRareClass({curve, calibration}, number) {
  const series = (name, stroke) => line(name, curve.map(point => ({
    x: point.threshold, y: point[name],
    text: [`threshold ${point.threshold}`, `precision ${percent(point.precision)}`, `recall ${percent(point.recall)}`],
  })), colour(stroke), {clip: false});
  drawChart(byId(`by-threshold-${number}`), [series("precision", "amber"), series("recall", "blue")],
    axis("threshold", {min: 0}), shareAxis("", {max: 1}));

  const points = calibration.map(bin => ({
    x: bin.predicted, y: bin.actual, text: [`predicted ${percent(bin.predicted)}`, `actual ${percent(bin.actual)}`, `${whole(bin.rows)} rows`],
  }));
  const top = Math.max(...points.flatMap(point => [point.x, point.y]));
  drawChart(byId(`calibration-${number}`), [dots("", points, colour("blue"), {showLine: true}), guide([{x: 0, y: 0}, {x: top, y: top}])],
    shareAxis("calibration: predicted probability"), shareAxis("actual share"));
}

function drawResiduals(pairs) {
  const points = pairs.map(([x, y]) => ({x, y, text: [`predicted ${price(x)}`, `actual ${price(y)}`]}));
  const ends = [Math.min(...pairs.flat()), Math.max(...pairs.flat())].map(x => ({x, y: x}));
  drawChart(byId("residuals"), [dots("", points, colour("blue"), {pointRadius: 1.5, borderWidth: 0}), guide(ends)], axis("predicted"), axis("actual"));
}
