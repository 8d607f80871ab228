#include "gpu/emulator/turns.hpp"

#include <numeric>
#include <random>

namespace ptxemu {

// A step that is coprime to the count visits every cluster once, and needs no list of them.
Turns::Turns(u64 clusters, u64 seed) : count(clusters) {
  std::mt19937_64 random(seed);
  step_ = random() % count + 1;
  while (std::gcd(step_, count) != 1) ++step_;
  first_ = random() % count;
}

u64 Turns::cluster_of(u64 turn) const {
  return u64((first_ + __uint128_t{turn} * step_) % count);
}

void Turns::wait_for(u64 turn) const {
  for (u64 seen = present_; seen < turn; seen = present_) present_.wait(seen);
  if (present_ == kNever) throw Stopped{};  // NOLINT(bugprone-std-exception-baseclass)
}

void Turns::pass() {
  ++present_;
  present_.notify_all();
}

void Turns::stop() {
  present_ = kNever;
  present_.notify_all();
}

}  // namespace ptxemu
