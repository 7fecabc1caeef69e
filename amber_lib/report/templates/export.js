// Takes a list or a command away from the page. A sandbox may block that without a word, so the text is offered too.
const shellWord = text => /^[\w@%+=:,./-]+$/.test(text) && !text.startsWith("=") ? text : `'${text.replaceAll("'", "'\\''")}'`;
const csvCell = text => `"${text.replaceAll('"', '""')}"`;

function say(message, textToCopy = "") {
  const box = Object.assign(byId("by-hand"), {value: textToCopy, hidden: !textToCopy});
  byId("status").textContent = message;
  if (textToCopy) box.select();
}

async function copy(text, remark = "") {
  try {
    await navigator.clipboard.writeText(text);
    say(`Copied. ${remark}`);
  } catch {
    say(`The clipboard is blocked here. Copy the text below. ${remark}`, text);
    byId("by-hand").focus();
    if (document.execCommand("copy")) byId("status").textContent = `Copied. ${remark}`;
  }
}

function save(text, name, remark) {
  if (window !== window.top) return say(`This viewer may block downloads. Copy the CSV below. ${remark}`, text);
  // The byte order mark makes Excel read UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", text], {type: "text/csv"}));
  Object.assign(element("a"), {href, download: name}).click();
  say(`Saved as ${name}. ${remark}`);
}

// The run folder, if the page was opened from it.
function runFolder() {
  const path = location.protocol === "file:" && location.pathname.match(/^(.+)\/report\/report\.html$/)?.[1];
  return path ? decodeURIComponent(path).replace(/^\/(?=[A-Za-z]:)/, "") : "RUN";
}

// What trains exactly these `names`. See `retraining` in counts.py.
function command({form, budget, namesColumns, trusted}, folder, names, cost) {
  const named = namesColumns ? names : [];
  if (form === "python") {
    const settings = {from_run: folder, keep: names.length, budget: budget === null ? null : cost, always_keep: namesColumns ? named : null};
    return Object.entries(settings).filter(([, value]) => value !== null).map(([name, value]) => `${name}=${JSON.stringify(value)}`).join(", ");
  }
  const words = ["--from", shellWord(folder), "--keep", names.length];
  if (budget !== null) words.push("--budget", cost);
  words.push(...named.map(name => `--always-keep=${shellWord(name)}`));
  return (form === "command" ? ["amber run", ...words, trusted] : words).join(" ").trim();
}
