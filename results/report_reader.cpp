#include <fstream>
#include <sstream>

#include "results/acceptance.hpp"
#include "results/json.hpp"
#include "results/problem_json.hpp"
#include "results/report_json.hpp"
#include "support/errors.hpp"
#include "support/names.hpp"

namespace attncheck {
namespace {

namespace fs = std::filesystem;

// The largest suite's report has a fiftieth of this.
constexpr std::uintmax_t kMostBytes = 256 << 20;
// A report nests seven deep. Copying a deep value would overflow the stack.
constexpr int kMostDepth = 32;

using Strings = std::vector<std::string>;
using Indices = std::vector<Index>;

// The fields that are read as integers, or as lists or tables of them; and a search's seconds.
constexpr auto kWholeFields = std::to_array<std::string_view>(
    {"batch",        "block",        "channel",      "column_step",  "columns",  "count",
     "counts",       "cu_seqlens_k", "cu_seqlens_q", "elements",     "head",     "head_size",
     "heads",        "keys",         "kv_heads",     "nonzero_rows", "ptx_line", "queries",
     "row",          "row_step",     "rows",         "sampled_rows", "seed",     "shard",
     "sighted_rows", "splits",       "thread",       "value_size",   "window",   "line",
     "lines",        "launches",     "search",       "seconds"});

bool fits_field(const Json& number, std::string_view field) {
  if (field == "seconds") return true;
  if (field == "window") return number.is_number_integer();
  if (!number.is_number_unsigned()) return false;
  return field == "seed" || field == "counts" || number.get<std::int64_t>() >= 0;
}

/// The library would cast a number such as 1e300 to an integer, which is undefined, and arithmetic
/// on a negative count could overflow.
void check_whole_numbers(const Json& root) {
  // Each value comes with the nearest of those fields that it is in, if any.
  std::vector<std::pair<const Json*, std::string_view>> pending{{&root, ""}};
  while (!pending.empty()) {
    const auto [json, within] = pending.back();
    pending.pop_back();
    if (json->is_number() && !within.empty() && !fits_field(*json, within)) {
      throw InputError("its '{}' cannot hold {}", within, json_text(*json, -1));
    }
    if (!json->is_structured()) continue;
    for (const auto& entry : json->items()) {
      const auto* field = std::ranges::find(kWholeFields, entry.key());
      pending.emplace_back(&entry.value(), field == kWholeFields.end() ? within : *field);
    }
  }
}

double real(const Json& json) {
  if (json == "inf") return HUGE_VAL;
  if (json == "-inf") return -HUGE_VAL;
  return json == "nan" ? NAN : json.get<double>();
}

/// A field of an object, or null if it is absent.
const Json* find(const Json& json, const char* name) {
  return json.contains(name) ? &json[name] : nullptr;
}

template <class Read>
auto each(const Json& array, const Read& read) {
  std::vector<decltype(read(array))> items;
  for (const Json& item : array.get_ref<const Json::array_t&>()) items.push_back(read(item));
  return items;
}

Operand output_named(const Json& json) {
  return choose("a tensor's name", json.get<std::string>(), kOutputs);
}

TensorResult read_tensor(const Json& json) {
  const Json& w = json.at("worst");
  TensorResult t{.output = output_named(json.at("name")),
                 .elements = json.at("elements"),
                 .sight = named(json.at("sight"), Sight::no_bound),
                 .nonzero_rows = json.at("nonzero_rows"),
                 .sighted_rows = json.at("sighted_rows"),
                 .worst_ratio = real(json.at("worst_ratio")),
                 .worst = {{w.at("batch"), w.at("head"), w.at("row"), w.at("channel")},
                           real(w.at("got")),
                           real(w.at("true")),
                           real(w.at("allowed"))}};
  if (const Json* x = find(json, "rms_ratio")) t.rms_ratio = real(*x);
  if (const Json* x = find(json, "resolution")) t.resolution = real(*x);
  if (const Json* x = find(json, "element_resolution")) t.element_resolution = real(*x);
  if (const Json* s = find(json, "statistics")) {
    t.statistics = {real(s->at("max_z")), real(s->at("rms_z")), real(s->at("bias"))};
  }
  if (const Json* m = find(json, "models")) {
    t.models = {real(m->at("rms_z")), real(m->at("models_rms_z")), real(m->at("excess"))};
  }
  if (const Json* h = find(json, "heat")) {
    t.heat = {h->at("batch"),
              h->at("head"),
              h->at("rows"),
              h->at("columns"),
              h->at("row_step"),
              h->at("column_step"),
              h->at("cells").get<Strings>()};
  }
  return t;
}

Site read_site(const Json& json) {
  using Triple = decltype(Site::block);
  return {json.at("action"),
          json.at("kernel"),
          json.at("block").get<Triple>(),
          json.at("thread").get<Triple>(),
          json.at("source"),
          json.at("ptx_line"),
          json.at("instruction")};
}

Finding read_finding(const Json& json) {
  return {named(json.at("check"), Check::appended),
          json.value("tensor", ""),
          json.value("count", Index{0}),
          json.at("message"),
          json.value("where", Strings{}),
          each(json.value("sites", Json::array()), read_site)};
}

Configuration read_configuration(const Json& json) {
  return {json.at("kernel"), json.at("text"), json.at("number"), json.at("of")};
}

Counts read_counts(const Json& json) {
  using Tally = KernelCounts::Tally;
  Counts counts;
  for (const auto& [kernel, c] : json.items()) {
    counts[kernel] = {c.at("launches"), c.at("by_class").get<Tally>(), c.at("sectors"),
                      c.at("fewest_sectors"), c.value("conflicts_by_line", Tally{})};
  }
  return counts;
}

Diagnosis read_diagnosis(const Json& json) {
  Diagnosis diagnosis{json.at("searched"), each(json.at("causes"), [](const Json& c) {
                        return Cause{c.at("name"), c.at("description"), c.value("options", "")};
                      })};
  if (const Json* p = find(json, "accepted_under")) {
    diagnosis.accepted_under = named(*p, Profile::eager);
  }
  diagnosis.rounding = json.value("rounding", "");
  for (const Json& p : json.value("accepted_by", Json::array())) {
    diagnosis.accepted_by.insert(named(p, Profile::eager));
  }
  // Early reports give only the tightest.
  for (const Profile profile : kProfiles) {
    const std::optional<Profile> tightest = diagnosis.accepted_under;
    if (!json.contains("accepted_by") && tightest && admits(profile, *tightest)) {
      diagnosis.accepted_by.insert(profile);
    }
  }
  if (const Json* t = find(json, "trigger")) diagnosis.trigger = t->get<Strings>();
  diagnosis.depends_on_earlier_calls = json.value("depends_on_earlier_calls", false);
  if (const Json* s = find(json, "shrunk")) {
    diagnosis.shrunk = {s->at("id"), s->at("replay"), s->value("file", ""), s->value("check", "")};
  }
  return diagnosis;
}

CaseResult read_case(const Json& json) {
  CaseResult c{
      .id = json.at("id"),
      .family = json.at("family"),
      .problem = problem_from_json(json.at("problem")),
      .sampled_rows = json.value("sampled_rows", Indices{}),
      .verdict = named(json.at("verdict"), Verdict::unsupported),
      .expected = json.value("expected", false),
      .detail = json.value("detail", ""),
      .findings = each(json.at("findings"), read_finding),
      .accepted = each(json.value("accepted", Json::array()), read_finding),
      .tensors = each(json.at("tensors"), read_tensor),
      .notes = json.at("notes").get<Strings>(),
      .caveats = json.value("caveats", std::set<std::string>{}),
      .traits = json.value("traits", std::set<std::string>{}),
      .declined = json.value("declined", decltype(CaseResult::declined){}),
      .lost_property = json.value("lost_property", false),
      .kernels = json.at("kernels").get<Strings>(),
      .configurations = each(json.value("configurations", Json::array()), read_configuration),
      .splits = json.value("splits", Index{0}),
      .replay = json.at("replay")};
  // The first reports do not say.
  c.backward = json.value("backward", !c.tensors.empty() && is_gradient(c.tensors.back().output));
  if (c.verdict == Verdict::undecided) c.reason = named(json.at("reason"), Reason::above_models);
  if (const Json* counts = find(json, "counts")) c.counts = read_counts(*counts);
  if (const Json* diagnosis = find(json, "diagnosis")) c.diagnosis = read_diagnosis(*diagnosis);
  if ((c.verdict == Verdict::fail) == c.findings.empty()) {
    throw InputError("the verdict of {} does not follow from its findings", c.id);
  }
  return c;
}

CodeCoverage read_code(const Json& report) {
  CodeCoverage code;
  for (const Json& k : report.value("kernel_coverage", Json::array())) {
    code.kernels[k.at("digest")] = {k.at("name"), k.at("file"), k.at("line"), k.at("launches"),
                                    k.at("blocks")};
  }
  for (const Json& file : report.value("line_coverage", Json::array())) {
    file.at("lines").get_to(code.lines[file.at("file")]);
  }
  return code;
}

Probe read_probe(const Json& json) {
  return {json.at("what"), json.at("id"), named(json.at("outcome"), ProbeOutcome::not_run),
          json.at("detail")};
}

Claim read_claim(const Json& json) {
  return {json.at("trait"), json.at("required")};
}

Baseline read_baseline(const Json& json) {
  using Ids = std::set<std::string>;
  return {json.at("file"),
          named(json.at("verdict"), Verdict::undecided),
          each(json.at("regressions"),
               [](const Json& r) { return Regression{r.at("id"), r.at("message")}; }),
          json.at("known").get<Ids>(),
          json.at("fixed").get<Ids>(),
          json.at("missing_evidence").get<Strings>()};
}

void check_totals(const Json& json, const Report& report) {
  for (const Verdict verdict : kVerdicts) {
    if (json.at("summary").at(std::string(name_of(verdict))) != report.count(verdict)) {
      throw InputError("its summary does not match its cases");
    }
  }
  if (named(json.at("verdict"), Verdict::undecided) != report.verdict()) {
    throw InputError("its verdict does not follow from its cases");
  }
}

/// A stored comparison sets the exit status, so it must account for every failure.
void check_baseline(const Baseline& baseline, const Report& report) {
  Verdict verdict = baseline.missing_evidence.empty() ? Verdict::pass : Verdict::undecided;
  if (!baseline.regressions.empty()) verdict = Verdict::fail;
  const auto is_new_failure = [&](const CaseResult& c) {
    return c.verdict == Verdict::fail && !baseline.known.contains(c.id);
  };
  if (baseline.verdict != verdict ||
      (verdict != Verdict::fail && std::ranges::any_of(report.cases, is_new_failure)) ||
      (verdict == Verdict::pass && (report.interrupted || report.cases.empty()))) {
    throw InputError("the verdict against its baseline does not follow from its cases");
  }
}

Report read_tree(const Json& json) {
  if (json.at("schema_version") != kReportSchemaVersion) {
    throw InputError("its schema_version is {}, and this version of attncheck reads {}",
                     json_text(json["schema_version"], -1), kReportSchemaVersion);
  }
  check_whole_numbers(json);
  const Json& device = json.at("device");
  Report report{.command = json.at("command"),
                .subject = json.at("subject"),
                .suite = json.value("suite", ""),
                .profile = named(json.at("profile"), Profile::eager),
                .seed = json.at("seed"),
                .device = {named(device.at("kind"), DeviceKind::cuda), device.at("name")},
                .versions = json.at("versions").get<decltype(Report::versions)>(),
                .not_tried = json.at("not_tried").get<Strings>(),
                .claims = each(json.value("claims", Json::array()), read_claim),
                .whole_suite = json.value("whole_suite", false),
                .caveats = json.value("caveats", Strings{}),
                .accept = json.value("accept", Strings{}),
                .interrupted = json.value("interrupted", false),
                .cases = each(json.at("cases"), read_case),
                .probes = each(json.value("probes", Json::array()), read_probe),
                .code = read_code(json)};
  if (const Json* s = find(json, "search")) {
    report.search = {s->at("seconds"), s->at("cases"), s->at("with_new_code")};
  }
  if (report.cases.empty()) report.obstacle = json.at("missing_evidence").at(0);
  if (const Json* on = find(json, "sanitizer")) report.sanitizer = on->get<bool>();
  if (const Json* s = find(json, "shard")) {
    report.shard = {s->at("index"), s->at("count"), s->at("cases"), s->at("selection"),
                    s->at("library")};
  }
  if (const Json* baseline = find(json, "baseline")) report.baseline = read_baseline(*baseline);
  std::ranges::for_each(report.accept, validate_acceptance);
  check_totals(json, report);
  if (report.baseline) check_baseline(*report.baseline, report);
  return report;
}

}  // namespace

Report parse_report(std::string_view text) {
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    if (depth > kMostDepth) throw InputError("it is nested more than {} deep", kMostDepth);
    return true;
  };
  try {
    return read_tree(Json::parse(text, limit_depth));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // after the library's own code for it
    throw InputError("{}", what.substr(what.find(' ') + 1, 200));
  }
}

fs::path report_file(const fs::path& path) {
  return fs::is_directory(path) ? path / "report.json" : path;
}

Report read_report(const fs::path& path) {
  const fs::path file = report_file(path);
  if (!fs::is_regular_file(file)) throw InputError("there is no report at {}", file.string());
  try {
    if (fs::file_size(file) > kMostBytes) throw InputError("it is over {} MiB", kMostBytes >> 20);
    const std::ifstream stream(file, std::ios::binary);
    if (!stream) throw InputError("it cannot be opened");
    std::ostringstream text;
    text << stream.rdbuf();
    return parse_report(text.view());
  } catch (const InputError& error) {
    throw InputError("cannot read {} as a report: {}", file.string(), error.what());
  }
}

}  // namespace attncheck
