#include "gpu/emulator/paths.hpp"

#include <algorithm>

namespace ptxemu {
namespace {

bool is_ready(const Path& path) {
  return path.state == Path::State::ready;
}
bool can_join(const Path& path) {
  return path.state != Path::State::at_barrier;
}

}  // namespace

void Paths::add(const Path& path) {
  if (path.lanes == 0) return;
  for (Path& other : paths_) {
    if (other.pc == path.pc && can_join(other) && can_join(path)) {
      other.lanes |= path.lanes;
      other.state = Path::State::ready;  // to see whether everyone is here now
      return;
    }
  }
  paths_.insert(std::ranges::upper_bound(paths_, path.pc, {}, &Path::pc), path);
}

std::optional<Path> Paths::take(u32 skip) {
  const auto ready = static_cast<u32>(std::ranges::count_if(paths_, is_ready));
  if (ready == 0) return std::nullopt;
  auto chosen = std::ranges::find_if(paths_, is_ready);
  for (skip %= ready; skip > 0; --skip) chosen = std::find_if(chosen + 1, paths_.end(), is_ready);
  const Path path = *chosen;
  paths_.erase(chosen);
  return path;
}

u32 Paths::next_meeting(u32 pc) const {
  for (const Path& path : paths_) {
    if (path.pc > pc && can_join(path)) return path.pc;
  }
  return ~u32{0};
}

std::vector<Path> Paths::take_all(Path::State state) {
  const auto matches = [state](const Path& path) { return path.state == state; };
  std::vector<Path> taken;
  std::ranges::copy_if(paths_, std::back_inserter(taken), matches);
  std::erase_if(paths_, matches);
  return taken;
}

}  // namespace ptxemu
