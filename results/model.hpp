// The one result model. Every printer reads this, and the verdicts are decided only here.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oracle/problem.hpp"

namespace attncheck {

enum class Verdict : std::uint8_t { pass, fail, undecided, unsupported };

inline constexpr std::array kVerdicts{Verdict::pass, Verdict::fail, Verdict::undecided,
                                      Verdict::unsupported};

/// Why a case is undecided.
enum class Reason : std::uint8_t { not_run, no_bound, blind };

enum class Check : std::uint8_t {
  execution,   // a crash, hang, refusal or launch error
  written,     // every output element
  contained,   // nothing written outside the outputs
  finite,      // where the truth is
  zero,        // where nothing is visible
  range,       // O within the visible V
  bound,       // the worst-case bound
  repeatable,  // the same bits in deterministic mode
};

/// How much the checks of a tensor can see.
enum class Sight : std::uint8_t {
  sighted,   // they would reject zeros, and half the true value
  zero,      // the true value is zero, so there is nothing to halve
  blind,     // they would accept zeros, or half the true value
  no_bound,  // some of its elements have no bound
};

enum class DeviceKind : std::uint8_t { cpu, emulator, cuda };

std::string_view name_of(Verdict verdict);
std::string_view name_of(Reason reason);
std::string_view name_of(Check check);
std::string_view name_of(Sight sight);
std::string_view name_of(DeviceKind kind);

/// One check that failed.
struct Finding {
  Check check;
  std::string tensor;  // empty if it concerns none
  Index count = 0;     // of elements
  std::string message;
};

struct Comparison {
  Position at;
  double got = 0;
  double truth = 0;
  double allowed = 0;
};

struct TensorResult {
  Output output = Output::o;
  Index elements = 0;  // that were judged
  Sight sight = Sight::blind;
  Index nonzero_rows = 0;
  Index sighted_rows = 0;  // of those, the ones in which half the true value would be rejected
  double worst_ratio = 0;  // error over bound; infinite for NaN
  Comparison worst;
};

struct CaseResult {
  std::string id;
  std::string family;
  Problem problem;
  bool backward = false;  // whether the backward pass was asked for

  Verdict verdict = Verdict::undecided;
  Reason reason = Reason::not_run;  // if undecided
  bool expected = false;            // undecided, in a family that is marked so
  std::string detail;               // why it is undecided or unsupported

  std::vector<Finding> findings;
  std::vector<TensorResult> tensors;
  std::vector<std::string> notes;
  std::vector<std::string> kernels;  // that were launched, each once
  Index splits = 0;                  // that the subject used; 0 if it does not say
  std::string replay;

  /// Of a failure.
  [[nodiscard]] std::string cause() const;

  /// The largest error over bound.
  [[nodiscard]] double worst_ratio() const;
};

/// Sets the verdict of a case that ran, from its findings and its tensors' sight.
void decide(CaseResult& result, const PerOutput<bool>& may_be_blind, bool may_lack_bound);

struct Device {
  DeviceKind kind = DeviceKind::cpu;
  std::string name;
};

struct Report {
  std::string command;
  std::string subject;  // the kernel's name, or the file whose outputs were judged
  std::string suite;    // empty if the cases came from elsewhere
  std::uint64_t seed = 0;
  Device device;
  std::map<std::string, std::string> versions;
  std::vector<std::string> not_tried;  // what the subject does not declare
  std::string obstacle;                // what kept the whole run from starting, if anything did
  std::vector<CaseResult> cases;

  [[nodiscard]] Index count(Verdict verdict) const;
  [[nodiscard]] std::map<std::string, Index> undecided_by_family() const;

  /// Why the run has not earned a pass, apart from failures. Empty if it has.
  [[nodiscard]] std::vector<std::string> missing_evidence() const;

  /// pass, fail or undecided.
  [[nodiscard]] Verdict verdict() const;
};

}  // namespace attncheck
