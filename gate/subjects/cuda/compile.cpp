#include "gate/subjects/cuda/compile.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <find_nvcc.hpp>
#include <regex>

#include "support/atomic_write.hpp"
#include "support/digest.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace attncheck {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::size_t kMaxSourceBytes = std::size_t{1} << 30;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// The path of nvcc, and what it says of its version.
std::pair<std::string, std::string> find_nvcc() {
  const ProgramResult found = run_program({"/bin/sh", "-c", kFindNvccScript});
  if (!found.succeeded) {
    throw Unavailable(
        "compiling a kernel needs nvcc from CUDA 13: put it on PATH, or name it in CUDACXX");
  }
  const std::string nvcc = found.output.substr(0, found.output.rfind('\n'));
  return {nvcc, run_program({nvcc, "--version"}).output};
}

fs::path cache_folder() {
  const std::string xdg = environment("XDG_CACHE_HOME");
  const std::string home = environment("HOME");
  if (xdg.empty() && home.empty()) {
    throw Unavailable("set XDG_CACHE_HOME to a folder for compiled kernels");
  }
  return fs::absolute(xdg.empty() ? fs::path(home) / ".cache" : fs::path(xdg)) /
         "attncheck/kernels";
}

/// An absolute path that is safe to give to nvcc, which hands its paths to a shell, inside double
/// quotes.
std::string checked_path(const fs::path& path) {
  std::string text = fs::absolute(path).lexically_normal();
  if (text.find_first_of("$`\"\\\n") != std::string::npos) {
    throw InputError("nvcc cannot take the path {}, which has one of $ ` \" \\ in it", text);
  }
  return text;
}

std::string run_nvcc(Words command, const Words& more) {
  command.insert(command.end(), more.begin(), more.end());
  ProgramResult result = run_program(command);
  if (result.succeeded) return std::move(result.output);
  throw InputError(
      "the kernel does not compile:\n{}\nPass include folders and macros with --nvcc, as in "
      "--nvcc=-Idir, "
      "and more files with --source",
      result.output);
}

/// The objects and archives that flags name, by their paths or with -L and -l.
Words linked_files(const Words& flags) {
  const std::string all = fmt::format("\n{}\n", fmt::join(flags, "\n"));
  const auto values = [&](const char* option) {
    const std::regex pattern(fmt::format("\n(?:{})[=\n]?([^\n]+)", option));
    return Words(std::sregex_token_iterator(all.begin(), all.end(), pattern, 1), {});
  };
  Words files = flags;
  for (const std::string& folder : values("-L|--library-path")) {
    for (const std::string& name : values("-l|--library")) {
      files.push_back(fmt::format("{}/lib{}.a", folder, name));
    }
  }
  std::erase_if(files, [](const std::string& file) {
    std::error_code absent;
    return !fs::is_regular_file(file, absent);
  });
  return files;
}

/// A temporary file, which is removed with this object unless it has been renamed.
class Scratch {
 public:
  explicit Scratch(const fs::path& folder)
      : path(checked_path(folder / fmt::format("{}.tmp", getpid()))) {}
  Scratch(const Scratch&) = delete;
  Scratch(Scratch&&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  Scratch& operator=(Scratch&&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove(path, ignored);
  }

  std::string path;
};

}  // namespace

Words nvcc_flags(const Sources& sources) {
  const Words& given = sources.flags;
  const std::string all = fmt::format(" {}", fmt::join(given, " "));
  const auto has = [&](const char* pattern) { return std::regex_search(all, std::regex(pattern)); };
  Words flags = given;
  if (!has(" --?std")) flags.emplace_back("-std=c++17");
  if (!has(" (-G|--device-debug|-lineinfo|--generate-line-info)")) flags.emplace_back("-lineinfo");

  // -arch=sm_XX alone embeds PTX. With -gencode or -code it may be left out.
  std::smatch arch;
  if (!has(" -(arch|gencode|-gpu-architecture|-generate-code)")) {
    flags.push_back("-arch=" + sources.architecture);
  } else if (has("arch=native")) {
    flags.emplace_back("-gencode=arch=compute_80,code=compute_80");
  } else if (std::regex_search(all, arch, std::regex("compute_[0-9]+[af]?"))) {
    flags.push_back(fmt::format("-gencode=arch={0},code={0}", arch.str()));
  }
  flags.insert(flags.end(), {"-cudart=shared", "--no-compress", "-Xcompiler=-fPIC"});
  return flags;
}

Words prerequisites(std::string_view rules) {
  Words files;
  std::string word;
  bool in_target = true;
  for (std::size_t n = 0; n <= rules.size(); ++n) {
    const char c = n < rules.size() ? rules[n] : '\n';
    const char next = n + 1 < rules.size() ? rules[n + 1] : '\n';
    if (c == '\\' && (next == ' ' || next == '#')) {
      word += rules[++n];
    } else if (c == '\\' && next == '\n') {
      ++n;
    } else if (c != ' ' && c != '\t' && c != '\n') {
      word += c;
    } else {
      if (!in_target && !word.empty()) files.push_back(word);
      in_target = c == '\n' || (in_target && !word.ends_with(':'));
      word.clear();
    }
  }
  return files;
}

fs::path compile(const Sources& sources) {
  const std::string& name = sources.files.at(0);
  Words files;
  for (const std::string& file : sources.files) {
    if (!fs::is_regular_file(file)) throw InputError("{} does not exist", file);
    files.push_back(checked_path(file));
  }
  const auto [nvcc, version] = find_nvcc();
  Words command{nvcc};
  std::ranges::move(nvcc_flags(sources), std::back_inserter(command));
  const std::string include = checked_path(beside_program("include"));
  command.insert(command.end(), {"-I" + include, "-I" + include + "/stand_ins"});

  const fs::path folder = cache_folder();
  create_folder(folder);
  const Scratch scratch(folder);
  std::uint64_t key =
      mix(0, version + environment("NVCC_PREPEND_FLAGS") + environment("NVCC_APPEND_FLAGS"));
  const auto add_file = [&](const std::string& file) {
    key = mix(mix(key, file), read_file(file, kMaxSourceBytes));
  };
  for (const std::string& word : command) key = mix(key, word);
  std::ranges::for_each(linked_files(sources.flags), add_file);
  for (const std::string& file : files) {
    add_file(file);
    if (!extension_of(file).starts_with(".c")) continue;
    run_nvcc(command, {"-M", file, "-o", scratch.path});
    std::ranges::for_each(prerequisites(read_file(scratch.path, kMaxSourceBytes)), add_file);
  }

  fs::path library = folder / fmt::format("{:016x}", key) / fs::path(name).filename();
  library.replace_extension(".so");
  if (fs::exists(library)) return library;
  fmt::print(stderr, "compiling {}\n", printable(name));
  files.insert(files.end(), {"-shared", "-o", scratch.path});
  fmt::print(stderr, "{}", printable(run_nvcc(command, files)));
  create_folder(library.parent_path());
  fs::rename(scratch.path, library);
  return library;
}

}  // namespace attncheck
