// The model, as a kernel under test.
#pragma once

#include "gate/model/model.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

/// Where tensors lie in memory is nothing to its arithmetic.
class ModelSubject : public Subject {
 public:
  /// It declares every feature of attention, in every type of 16 bits or more.
  explicit ModelSubject(const Model& model);
  /// The fault is confined to the calls that meet the conditions of `path`, none of them on values.
  ModelSubject(const Model& model, Capabilities capabilities, const Conditions& path = {});

  [[nodiscard]] const SubjectInfo& info() const override { return info_; }

  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& settings) override;

 private:
  Model model_;
  Conditions path_;
  SubjectInfo info_;
};

}  // namespace attncheck
