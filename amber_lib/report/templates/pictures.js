// Draws an image or some signals in `home`. Returns a function that marks the best so many features on it.
function drawPicture(home, picture) {
  return picture.kind === "image" ? drawImage(home, picture) : drawSignals(home, picture);
}

function drawImage(home, {width, grey, ranks}) {
  const height = grey.length / width, canvas = Object.assign(element("canvas", "", "image"), {width, height, role: "img"});
  const context = home.appendChild(canvas).getContext("2d"), image = context.createImageData(width, height);
  canvas.addEventListener("mousemove", event => {
    const column = Math.floor(width * event.offsetX / canvas.clientWidth), row = Math.floor(height * event.offsetY / canvas.clientHeight);
    canvas.title = `row ${row}, column ${column}: rank ${ranks[row * width + column]}`;
  });
  return count => {
    // The greys stay dark, so that amber stands out on all of them.
    grey.forEach((value, i) => image.data.set(ranks[i] <= count ? [255, 176, 32, 255] : [0.6 * value, 0.6 * value, 0.6 * value, 255], 4 * i));
    context.putImageData(image, 0, 0);
    canvas.ariaLabel = `${whole(ranks.filter(rank => rank <= count).length)} kept pixels`;
  };
}

function drawSignals(home, {stride, names, examples, ranks}) {
  const charts = examples.map((channels, i) => {
    const canvas = Object.assign(element("canvas"), {tabIndex: 0, role: "img", ariaLabel: names[i]});
    home.append(element("div", names[i], "quiet"));
    home.appendChild(element("div", "", "chart small")).append(canvas);
    const lines = channels.map((values, c) => line("", values.map((y, t) => ({x: t * stride, y})), PALETTE[c], {borderWidth: 1}));
    const marks = channels.map(() => dots("", [], colour("amber"), {pointRadius: 2.5}));
    return drawChart(canvas, [...marks, ...lines], axis("", {max: Math.max(1, (ranks[0].length - 1) * stride), ticks: {precision: 0}}), axis(""));
  });
  return count => charts.forEach((chart, i) => {
    examples[i].forEach((values, c) => {
      chart.data.datasets[c].data = values.flatMap((y, t) => ranks[c][t] > count ? [] :
        [{x: t * stride, y, text: [`channel ${c}, sample ${t * stride}`, `rank ${ranks[c][t]}`]}]);
    });
    chart.update();
  });
}
