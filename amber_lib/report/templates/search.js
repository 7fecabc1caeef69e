// Finds any column: the exact name first, then names that start with the text or hold it, then reasons.
function startSearch({features, texts, fates, standIns, members, others}, isRanked) {
  const MOST = 50, body = byId("columns"), atFirst = [...body.children];
  const fate = i => (isRanked ? `rank ${whole(i + 1)}, ` : "") + texts[fates[i]]
    + (standIns[i]?.length ? ` with ${standIns[i].map(j => features[j]).join(", ")}` : "");
  const columns = [
    ...others.map(([name, why]) => ({name, why, describe: () => why})),
    ...features.map((name, i) => ({name, why: texts[fates[i]], describe: () => fate(i)})),
    ...members.map(([name, i]) => ({name, why: texts[fates[i]], describe: () => `in ${features[i]}: ${fate(i)}`})),
  ];
  for (const column of columns) column.lower = column.name.toLowerCase();

  function find(typed) {
    const wanted = typed.toLowerCase(), tiers = [[], [], [], [], []];
    for (const column of columns) {
      const {name, lower, why} = column;
      const matches = [name === typed, lower === wanted, lower.startsWith(wanted), lower.includes(wanted), why.includes(wanted)];
      tiers[matches.indexOf(true)]?.push(column);
    }
    return tiers.flat();
  }

  function row(column) {
    const made = element("tr");
    made.append(element("td", column.name, "text name"), element("td", column.describe(), "text"));
    return made;
  }

  byId("search").addEventListener("input", event => {
    const typed = event.target.value.trim(), found = typed ? find(typed) : [];
    body.replaceChildren(...(typed ? found.slice(0, MOST).map(row) : atFirst));
    const summary = found.length > MOST ? `The first ${MOST} of ${whole(found.length)}.` : `${found.length} found.`;
    byId("found").textContent = typed ? summary : "";
  });
}
