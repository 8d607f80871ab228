// Outputs that a user saved, as a kernel under test.
#pragma once

#include <utility>

#include "gate/subjects/subject.hpp"

namespace attncheck {

class SavedSubject : public Subject {
 public:
  SavedSubject(std::string name, std::string device, const Conventions& conventions,
               Outputs outputs)
      : info_{.name = std::move(name),
              .conventions = conventions,
              .device = {DeviceKind::cpu, std::move(device)},
              .is_recording = true},
        outputs_(std::move(outputs)) {}

  [[nodiscard]] const SubjectInfo& info() const override { return info_; }

  /// The outputs may be large, so they are handed over and not copied. A second call gets none.
  KernelResult execute(const Setup& /*setup*/, const Inputs& /*inputs*/,
                       const ptxemu::Settings& /*settings*/) override {
    return {.outputs = std::exchange(outputs_, {})};
  }

 private:
  SubjectInfo info_;
  Outputs outputs_;
};

}  // namespace attncheck
