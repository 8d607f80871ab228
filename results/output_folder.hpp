// The folder that a run writes its report and its failures to.
#pragma once

#include <filesystem>

namespace attncheck {

/// Keeps a folder to one run for as long as it lives. Another run waits for it, so that the files
/// of two are never mixed.
class OutputFolder {
 public:
  /// Creates the folder, and removes the report that an earlier run left. Throws InputError.
  explicit OutputFolder(std::filesystem::path path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder(OutputFolder&&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  OutputFolder& operator=(OutputFolder&&) = delete;
  ~OutputFolder();

  [[nodiscard]] std::filesystem::path failures() const { return path_ / "failures"; }

  /// Removes the failures that an earlier run saved, apart from `keep`, which this run reads.
  void clear_failures(const std::filesystem::path& keep = {}) const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

}  // namespace attncheck
