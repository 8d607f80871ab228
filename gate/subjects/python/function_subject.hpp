// A Python function, as a kernel under test.
#pragma once

#include "gate/subjects/python/to_python.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck::python {

/// Carries KeyboardInterrupt and its like past the runner, which keeps going after a
/// std::exception.
struct Interrupted {
  std::exception_ptr error;
};

/// Must be used on the thread that holds the interpreter's lock.
class FunctionSubject : public Subject {
 public:
  /// `caller` is a Caller of python/attncheck/_caller.py, which calls the user's function.
  FunctionSubject(nb::callable caller, SubjectInfo info)
      : caller_(std::move(caller)), info_(std::move(info)) {}

  [[nodiscard]] const SubjectInfo& info() const override { return info_; }

  /// Throws Interrupted.
  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& settings) override;

  /// Only calling a function shows which device it uses, and what it returns or declines.
  void complete(Report& report) const override;

 private:
  nb::callable caller_;
  SubjectInfo info_;
};

}  // namespace attncheck::python
