// The model, as a kernel under test.
#pragma once

#include "gate/model/model.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

/// Where tensors lie in memory is nothing to it.
class ModelSubject : public Subject {
 public:
  /// It declares every feature of attention, in every type of 16 bits or more.
  explicit ModelSubject(const Model& model);
  ModelSubject(const Model& model, Capabilities capabilities);

  [[nodiscard]] const SubjectInfo& info() const override { return info_; }

  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& settings) override;

 private:
  Model model_;
  SubjectInfo info_;
};

}  // namespace attncheck
