// The result of `attncheck bench`, and its writers.
#pragma once

#include "results/measurement.hpp"
#include "results/report.hpp"

namespace attncheck {

struct Bench {
  Report report;  // its cases have the whole shape, and the verdict on one copy
  std::map<std::string, std::vector<PassMeasurement>> passes;  // by id; of accepted cases only
};

/// The floating-point operations of a forward pass, as papers count them: 4 B H Sq Sk D, less the
/// share that a causal mask hides. The backward pass has 2.5 times as many.
double forward_operations(const Problem& problem);

std::string bench_json(const Bench& bench);

std::string format_bench_heading(const Report& report);
std::string format_bench_case(const Bench& bench, const CaseResult& result);

}  // namespace attncheck
