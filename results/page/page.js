const { report, audit, heat_levels: heatLevels, failures, code } =
  JSON.parse(document.getElementById("data").textContent);
const { baseline } = report;
const VERDICTS = ["fail", "undecided", "unsupported", "pass"];
const PAGE_SIZE = 25;

const regressions = new Map(baseline?.regressions.map(({ id, message }) => [id, message]));
const known = new Set(baseline?.known);

const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), children);

function header() {
  const outcome = baseline?.verdict ?? report.verdict;
  const settings = [
    report.device.name, report.suite && `suite ${report.suite}`, `profile ${report.profile}`,
    `seed ${report.seed}`, ...Object.entries(report.versions).map((entry) => entry.join(" ")),
  ];
  const limits = [report.interrupted && "The run was interrupted.", ...(report.limits ?? [])];
  const counts = VERDICTS.map((verdict) => `${report.summary[verdict]} ${verdict}`).join(", ");
  return html("header", {},
    html("h1", {}, html("span", { class: outcome }, outcome.toUpperCase()),
      baseline && " against the baseline", `: ${report.subject}`),
    html("p", {}, baseline && `By itself, the run's verdict is ${report.verdict}: `, counts),
    failures.map((sentence) => html("p", {}, sentence)),
    outcome === "undecided" && list((baseline ?? report).missing_evidence),
    html("p", { class: "faint" }, settings.filter(Boolean).join(" · ")),
    html("p", { class: "faint" }, limits.filter(Boolean).join(" ")));
}

function baselineSection() {
  const all = baseline.regressions.map(({ id, message }) => (id ? `${id}: ${message}` : message));
  return section("baseline", "Baseline",
    html("p", {}, `Against ${baseline.file}: ${all.length} regressed, ${known.size} known and no worse, `,
      `${baseline.fixed.length} fixed.`),
    list(all.slice(0, 10)),
    all.length > 10 && html("details", {}, html("summary", {}, `${all.length - 10} more`), list(all.slice(10))));
}

function findingItem({ tensor, message, where = [], sites = [] }) {
  const place = (s) => `${s.action}: thread (${s.thread}) of block (${s.block}) in ${s.kernel}, at ` +
    `${s.source && `${s.source}, `}PTX line ${s.ptx_line} (${s.instruction})`;
  return [tensor && html("b", {}, `${tensor} `), message,
    where.length > 0 && html("span", { class: "faint" }, `; in ${where.join("; ")}`), list(sites.map(place))];
}

function caseBody(result) {
  const { causes = [], searched, accepted_under: profile, shrunk } = result.diagnosis ?? {};
  const line = (name, text) => text && html("p", {}, html("b", {}, `${name}: `), text);
  const command = (name, text) => text && [html("p", {}, html("b", {}, name)), html("code", {}, text)];
  const maps = result.tensors.filter((t) => t.heat).map((t) => heatMap(result, t));
  const sample = result.sampled_rows;
  return html("div", {},
    line("Regression", regressions.get(result.id)),
    line("Trigger", result.trigger),
    line("Likely cause", causes.map((c) => c.description + (c.options ? ` (${c.options})` : "")).join("; or ")),
    searched && causes.length === 0 && line("Cause", "no explanation that was tried reproduces this output"),
    line("Accepted under", profile && `the profile ${profile}`),
    line(result.reason ?? result.verdict, result.detail),
    list(result.findings.map(findingItem)),
    list((result.accepted ?? []).map((finding) => ["Accepted: ", findingItem(finding)])),
    maps.length > 0 && [html("div", { class: "figures" }, maps), heatLegend(heatLevels)],
    line("Sampled", sample && `${sample.length} of ${result.problem.queries} query rows`),
    (result.configurations ?? []).map((c) => line("Configuration", `${c.number} of ${c.kernel}: ${c.text}`)),
    result.notes.map((note) => line("Note", note)),
    command("Replay", result.replay),
    shrunk?.id !== result.id && command("A simpler case that fails alike", shrunk?.replay),
    command("Its saved tensors", shrunk?.check ?? shrunk?.file),
    result.tensors.length > 0 && table(["tensor", "elements", "worst error/bound", "RMS error/bound", "sight"],
      result.tensors.map((t) => [SYMBOLS[t.name], t.elements, short(t.worst_ratio), short(t.rms_ratio), t.sight])));
}

function caseRow(result, open) {
  const worst = result.tensors.length > 0 && Math.max(...result.tensors.map((t) => size(t.worst_ratio)));
  const marks = [regressions.has(result.id) && "regressed", known.has(result.id) && "known",
    result.expected && "as expected", worst !== false && `${short(worst)} × bound`];
  const row = html("details", { class: "case" }, html("summary", {},
    html("b", { class: result.verdict }, result.verdict), html("span", { class: "id" }, result.id),
    html("span", { class: "faint" }, marks.filter(Boolean).join(" · "))));
  // A thousand heat maps are too many to draw ahead of time.
  const draw = () => row.children.length === 1 && row.append(caseBody(result));
  row.addEventListener("toggle", draw);
  row.open = open;
  if (open) draw();
  return row;
}

function casesSection() {
  // Among failures, those that most is known about come first.
  const rank = (c) => 16 * !regressions.has(c.id) + 4 * VERDICTS.indexOf(c.verdict) +
    2 * !c.diagnosis?.causes.length + !c.diagnosis?.shrunk;
  const cases = [...report.cases].sort((a, b) => rank(a) - rank(b));
  const choice = (name, values) => html("select", { "aria-label": name },
    html("option", { value: "" }, `any ${name}`), values.map((value) => html("option", {}, value)));
  const verdict = choice("verdict", VERDICTS);
  const family = choice("family", [...new Set(cases.map((c) => c.family))].sort());
  const search = html("input", { type: "search", "aria-label": "search", placeholder: "words in an id or a cause" });
  const count = html("span", { class: "faint", role: "status" });
  const rows = html("div");
  const more = html("button", {}, "Show more");

  let matching = [];
  function extend(by) {
    const from = rows.children.length;
    const isOpen = (c, n) => from + n === 0 && (c.verdict === "fail" || matching.length === 1);
    rows.append(...matching.slice(from, from + by).map((c, n) => caseRow(c, isOpen(c, n))));
    more.hidden = rows.children.length === matching.length;
  }
  function filter() {
    const words = search.value.toLowerCase().split(/\s+/);
    matching = cases.filter((c) => [c.verdict, ""].includes(verdict.value) && [c.family, ""].includes(family.value) &&
      words.every((word) => `${c.id} ${c.cause ?? ""} ${c.trigger ?? ""}`.toLowerCase().includes(word)));
    count.textContent = `${matching.length} of ${cases.length}`;
    rows.replaceChildren();
    extend(PAGE_SIZE);
  }
  for (const control of [verdict, family, search]) control.addEventListener("input", filter);
  more.addEventListener("click", () => extend(10 * PAGE_SIZE));
  filter();
  return section("cases", "Cases", html("div", { class: "filters" }, verdict, family, search, count), rows, more);
}

function lengthSection() {
  const charts = Object.keys(SYMBOLS).map((name) => lengthChart(report.cases, name)).filter(Boolean);
  const types = [...new Set(report.cases.map((c) => c.problem.dtype))];
  return charts.length > 0 && section("length", "Error against length",
    html("p", { class: "faint" }, "Each case's worst error over its bound. Above the dashed line is a failure."),
    html("div", { class: "figures" }, charts), legend(types.map((type) => [`var(--${type})`, type])));
}

function countsSection() {
  return section("counts", "The emulator's counts", html("p", { class: "faint" }, "Over all cases. These are not times."),
    table(["kernel", "launches", "warp instructions", "sectors/fewest", "bank conflicts"],
      Object.entries(report.counts).map(([kernel, c]) => [kernel, c.launches, c.warp_instructions.toLocaleString("en"),
        short(c.sectors && c.sectors / c.fewest_sectors), c.bank_conflicts])));
}

function codeSection() {
  return section("code", "Code coverage", html("p", {}, code[0]), list(code.slice(1)));
}

function probesSection() {
  return section("probes", "Outside the declaration", html("p", { class: "faint" }, "No part of the verdict."),
    table(["problem", "outcome", "detail"], report.probes.map((p) => [p.what, p.outcome, p.detail])));
}

function auditSection() {
  const alarms = ({ failed, runs }) => `${failed} in ${runs.toLocaleString("en")}`;
  return section("audit", "How far to trust the verdict",
    html("p", { class: "faint" }, `The recorded audit of attncheck ${audit.versions.attncheck}, not a result of this run: `,
      `CPU models with ${audit.faults} known faults, and correct ones, on suite ${audit.suite}. `,
      "Other projects' rules are rewritten from their published tolerances."),
    table(["rule", "faults caught", "false alarms", "caught on its own inputs"], audit.rules.map((rule) => [
      html("span", { title: rule.description }, rule.name), `${rule.suite.caught} of ${audit.faults}`,
      alarms(rule.suite.false_alarms), rule.own?.caught])));
}

fill(document.body, {}, [header(), baseline && baselineSection(), casesSection(), lengthSection(),
  code.length > 0 && codeSection(), report.counts && countsSection(), report.probes && probesSection(), auditSection()]);
