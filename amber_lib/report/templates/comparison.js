// Each method's test score against the count. A row is [count, mean, lowest, highest] over the seeds.
function drawMethods(curves, label, judgedAt) {
  const others = curves.map(([method]) => method).filter(method => method !== "amber").sort();
  const datasets = curves.map(([method, rows]) => {
    const place = others.indexOf(method);
    const points = rows.map(([x, y, low, high]) => ({
      x, y, text: [`${method} with ${whole(x)}: ${fixed(y)}`, ...(low < high ? [`seeds: ${fixed(low)} to ${fixed(high)}`] : [])],
    }));
    const stroke = place < 0 ? colour("amber") : PALETTE[place % PALETTE.length];
    return dots(method, points, stroke, {showLine: true, pointRadius: 2.5, borderDash: place < PALETTE.length ? [] : [6, 4]});
  });
  const total = curves[0][1].at(-1)[0];
  drawChart(byId("curves"), datasets, countAxis(total), axis(`test ${label}`), {marker: () => judgedAt});
}
