// The control for the count or the budget, and all that follows it.
function startChooser(data, features, [validationLabel, testLabel], picture) {
  const {chosen, forced, validation, margins, costs, tested} = data;
  const total = features.length, least = Math.max(1, forced), stops = data.stops.filter(stop => stop >= least);
  const mostNames = picture ? 12 : 60, formulas = new Set(data.formulas);
  let count = chosen;

  const position = n => costs ? costs[n - 1] : n;
  const named = n => `${whole(n)} feature${n > 1 ? "s" : ""}${costs ? `, costing ${price(costs[n - 1])}` : ""}`;
  const bounds = n => [Math.max(data.metric === "r2" ? -Infinity : 0, validation[n - 1] - margins[n - 1]), Math.min(1, validation[n - 1] + margins[n - 1])];
  const interval = range => `95%: ${range.map(fixed).join(" to ")}`;
  const signed = value => (value >= 0 ? "+" : "") + fixed(value);

  function testLines({count, againstAll: gap}) {
    const lines = count === chosen ? [interval(data.interval)] : [];
    return gap ? [...lines, `${signed(gap.value)} ± ${fixed(gap.margin)} against all,`, gap.isNoise ? "within noise" : "beyond noise"] : lines;
  }

  function drawCurve() {
    const edge = side => stops.map(n => ({x: position(n), y: bounds(n)[side]}));
    const stepped = Boolean(costs);  // money between two prices buys no more than the lower one
    const onValidation = stops.map(n => ({
      x: position(n), y: validation[n - 1], count: n, text: [named(n), `validation: ${fixed(validation[n - 1])}`, interval(bounds(n))],
    }));
    const onTest = validationLabel !== testLabel ? [] : tested.map(point => ({
      x: position(point.count), y: point.score, count: point.count, text: [named(point.count), `test: ${fixed(point.score)}`, ...testLines(point)],
    }));
    const datasets = [
      dots("test rows", onTest, colour("blue")),
      line("validation rows, with a 95% band", onValidation, colour("amber"), {stepped}),
      line("", edge(0), colour("band"), {borderWidth: 0, stepped}),
      line("", edge(1), colour("band"), {borderWidth: 0, stepped, fill: "-1"}),
    ];
    const x = costs ? axis("total cost", {min: 0, max: costs.at(-1)}) : countAxis(total);
    const y = axis(validationLabel, {afterDataLimits: scale => { scale.max = Math.min(1, scale.max); }});
    return drawChart(byId(costs ? "curve-cost" : "curve"), datasets, x, y, {marker: () => position(count), onPick: point => choose(point.count)});
  }

  function fillTile(id, title, value, lines) {
    byId(id).replaceChildren(element("dt", title), element("dd", value, "value"), ...lines.map(text => element("dd", text)));
  }

  function showScores() {
    const score = validation[count - 1], point = tested.find(point => point.count === count);
    const againstAll = count < total ? [`${signed(score - validation.at(-1))} against all`] : [];
    fillTile("on-validation", `Validation ${validationLabel}: choose by this`, fixed(score), [interval(bounds(count)), ...againstAll]);
    fillTile("on-test", `Test ${testLabel}: do not choose by this`, point ? fixed(point.score) : "not tested",
      point ? testLines(point) : ["No final model has this count. The command below trains one."]);
  }

  function showList() {
    const items = features.slice(0, Math.min(count, mostNames)).map(name => element("li", name));
    for (const item of items.slice(0, forced)) item.append(" ", element("span", "forced", "tag"));
    if (count > mostNames) items.push(element("li", `and ${whole(count - mostNames)} more`, "more"));
    byId("list-title").textContent = named(count);
    byId("list").replaceChildren(...items);
  }

  const wholeCommand = () => command(data.retraining, byId("folder").value, features.slice(0, count), costs?.[count - 1]);

  function showCommand() {
    const text = wholeCommand(), MOST = 5000;
    byId("command").textContent = text.length > MOST ? `This is ${whole(text.length)} characters long. The button copies it.` : text;
  }

  // `source` is the field that is being typed in, which must keep its text.
  function choose(wanted, source) {
    count = Math.max(least, Math.min(total, Math.round(wanted)));
    const values = {slider: stops.findLastIndex(stop => stop <= count), count, budget: costs?.[count - 1]};
    for (const [id, value] of Object.entries(values)) if (byId(id) && byId(id) !== source) byId(id).value = value;
    byId("slider").ariaValueText = named(count);
    showScores();
    showList();
    showCommand();
    say("");
    curve.draw();
    markPicture?.(count);
  }

  // In a spreadsheet, an apostrophe keeps a name such as =1+1 from running.
  const asText = () => features.slice(0, count).map((name, i) => (formulas.has(i) ? "'" : "") + name);
  const remark = () => data.formulas[0] < count ? "A name that a spreadsheet would run has an apostrophe before it." : "";
  const oneCell = name => {
    const text = name.replace(/[\t\n\v\f\r\x85\u2028\u2029]+/g, " ");
    return text.startsWith('"') ? csvCell(text) : text;  // pasting strips a cell's outer quotes
  };

  const curve = drawCurve(), markPicture = picture && drawPicture(byId("picture"), picture);
  const on = (id, kind, action) => byId(id)?.addEventListener(kind, event => action(event.target));
  byId("slider").max = stops.length - 1;
  byId("folder").value = runFolder();
  on("slider", "input", slider => choose(stops[slider.value]));
  on("count", "input", field => field.value && choose(field.valueAsNumber, field));
  on("count", "change", () => choose(count));
  on("budget", "input", field => {
    if (!field.value) return;
    const affordable = costs.findLastIndex(cost => cost <= field.valueAsNumber) + 1;
    choose(affordable, field);
    if (affordable < least) byId("list-title").append(", which is over that budget");
  });
  on("reset", "click", () => choose(chosen));
  on("folder", "input", showCommand);
  on("copy-command", "click", () => copy(wholeCommand()));
  on("copy", "click", () => copy(asText().map(name => `${oneCell(name)}\n`).join(""), remark()));
  on("save", "click", () => {
    const rows = asText().map((name, i) => [i + 1, csvCell(name), i < forced, ...(costs ? [costs[i]] : [])]);
    const header = ["rank", "feature", "forced", ...(costs ? ["total_cost"] : [])];
    save([header, ...rows].map(row => `${row.join(",")}\r\n`).join(""), `features-${count}.csv`, remark());
  });
  choose(chosen);
}
