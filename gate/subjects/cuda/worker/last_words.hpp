// A launcher's usual answer to a CUDA error is to call exit() or abort(). This lets the worker say
// what the error was before it goes.
#pragma once

#include <functional>

namespace attncheck::worker {

/// While one exists, exit() and abort() first call its function.
class LastWords {
 public:
  explicit LastWords(std::function<void()> say);
  LastWords(const LastWords&) = delete;
  LastWords(LastWords&&) = delete;
  LastWords& operator=(const LastWords&) = delete;
  LastWords& operator=(LastWords&&) = delete;
  ~LastWords();
};

}  // namespace attncheck::worker
