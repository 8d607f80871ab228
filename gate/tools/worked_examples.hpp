// Computes the worked examples, step by step, and checks each against a second route to it.
#pragma once

#include <string>

namespace attncheck {

struct WorkedExamples {
  std::string boundary_cases;   // JSON
  std::string training_checks;  // JSON
  std::string summary;          // for a terminal
  bool passed = true;           // every check held, and every counter-example was rejected
};

WorkedExamples compute_worked_examples();

}  // namespace attncheck
