// Several subjects of one kind, each used by one thread.
#pragma once

#include "gate/run/run_options.hpp"

namespace attncheck {

/// Gives the calling job its subject. It throws if that cannot be opened.
using GetSubject = std::function<Subject&()>;

class Jobs {
 public:
  /// `first` serves one job, and `open` gives a subject to each of the others when it is needed.
  /// All three must outlive this.
  Jobs(Subject& first, const OpenSubject& open, const RunOptions& options);

  /// Calls visit(n, subject) for each n below `count`. The progress shown is of `what`, if given.
  void for_each(std::size_t count, std::string_view what,
                const std::function<void(std::size_t, const GetSubject&)>& visit);

  [[nodiscard]] std::size_t count() const { return others_.size() + 1; }
  [[nodiscard]] const SubjectInfo& info() const { return first_.info(); }
  [[nodiscard]] std::unique_ptr<Subject> open() const { return open_(); }

 private:
  Subject& own_subject();

  Subject& first_;
  const OpenSubject& open_;
  const Progress& progress_;
  std::vector<std::unique_ptr<Subject>> others_;
};

}  // namespace attncheck
