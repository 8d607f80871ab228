#include "gate/subjects/cuda/compile.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <find_nvcc.hpp>
#include <regex>

#include "gate/subjects/cuda/compiler_errors.hpp"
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

struct Compiler {
  std::string path;
  std::string version;  // as it prints it
};

/// The user's own comes before that of NVIDIA's wheels, and that of the build.
Compiler find_nvcc() {
  const ProgramResult found =
      run_program({"/bin/sh", "-c", kFindNvccScript, "sh",
                   beside_program("../../nvidia/cu13/bin/nvcc"), kNvccOfBuild});
  if (!found.succeeded) {
    throw Unavailable(
        "compiling a kernel needs nvcc from CUDA 12 or 13: run `pip install 'attncheck[cuda]'`, "
        "put "
        "yours on PATH, or name it in CUDACXX");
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

/// The runtime is named in full, since NVIDIA's wheels have no libcudart.so. Their nvcc does not
/// know where their libraries are, either.
Words runtime_flags(const Compiler& nvcc) {
  const std::string runtime =
      nvcc.version.find("release 12.") != std::string::npos ? "libcudart.so.12" : "libcudart.so.13";
  Words flags{"-l:" + runtime};
  for (const char* name : {"lib", "lib64"}) {
    const fs::path folder = fs::canonical(nvcc.path).parent_path().parent_path() / name;
    if (!fs::exists(folder / runtime)) continue;
    const std::string path = checked_path(folder);
    flags.insert(flags.end(), {"-L" + path, fmt::format("-Xlinker=-rpath=\"{}\"", path)});
  }
  return flags;
}

std::string run_nvcc(Words command, const Words& more) {
  command.insert(command.end(), more.begin(), more.end());
  ProgramResult result = run_program(command);
  if (result.succeeded) return std::move(result.output);
  const fs::path log = cache_folder() / fmt::format("{:016x}.log", mix(0, result.output));
  write_atomically(log, {result.output});
  throw InputError("the kernel does not compile:\n{}All that nvcc said is in {}",
                   explain_errors(result.output), log.string());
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
  std::erase(flags, "-lcuda");  // the worker loads the driver, which the linker may not find
  if (!has(" --?std")) flags.emplace_back("-std=c++17");
  if (!has(" (-G|--device-debug|-lineinfo|--generate-line-info)")) flags.emplace_back("-lineinfo");

  // -arch=sm_XX alone embeds PTX. With -gencode or -code it may be left out.
  std::smatch arch;
  if (!has(" -(arch|gencode|-gpu-architecture|-generate-code)")) {
    // -arch=sm_90a would also compile for plain sm_90, which refuses wgmma.
    const std::string number = sources.architecture.substr(std::string_view("sm_").size());
    flags.push_back(number.ends_with('a')
                        ? fmt::format("-gencode=arch=compute_{0},code=[sm_{0},compute_{0}]", number)
                        : "-arch=" + sources.architecture);
  } else if (has("arch=native")) {
    flags.emplace_back("-gencode=arch=compute_80,code=compute_80");
  } else if (std::regex_search(all, arch, std::regex("compute_[0-9]+[af]?"))) {
    flags.push_back(fmt::format("-gencode=arch={0},code={0}", arch.str()));
  }
  // PyTorch builds its extensions with the first, and CUTLASS needs it.
  flags.insert(flags.end(), {"--expt-relaxed-constexpr", "--extended-lambda", "-cudart=none",
                             "--no-compress", "-Xcompiler=-fPIC"});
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
  const Compiler nvcc = find_nvcc();
  Words command{nvcc.path};
  std::ranges::move(nvcc_flags(sources), std::back_inserter(command));
  const std::string include = checked_path(beside_program("include"));
  command.insert(command.end(), {"-I" + include, "-I" + include + "/stand_ins"});

  const fs::path folder = cache_folder();
  create_folder(folder);
  const Scratch scratch(folder);
  std::uint64_t key =
      mix(0, nvcc.version + environment("NVCC_PREPEND_FLAGS") + environment("NVCC_APPEND_FLAGS"));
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
  std::ranges::move(runtime_flags(nvcc), std::back_inserter(files));
  fmt::print(stderr, "{}", printable(run_nvcc(command, files)));
  create_folder(library.parent_path());
  fs::rename(scratch.path, library);
  return library;
}

}  // namespace attncheck
