#include "gpu/emulator/global_port.hpp"

#include <algorithm>

#include "gpu/emulator/sanitizer/global_watch.hpp"

namespace ptxemu {
namespace {

// About 50 MB. A block that has deferred so many instructions waits for its turn.
constexpr std::size_t kMostDeferred = 1 << 16;

}  // namespace

void Footprint::add(const Op* op, Range range) {
  Range& all = ranges_.try_emplace(op, range).first->second;
  all = {std::min(all.begin, range.begin), std::max(all.end, range.end)};
}

void Footprint::add(const Footprint& other) {
  for (const auto& [op, range] : other.ranges_) add(op, range);
}

bool Footprint::overlaps(const Footprint& other) const {
  return std::ranges::any_of(ranges_, [&](const auto& own) {
    return std::ranges::any_of(other.ranges_, [&](const auto& theirs) {
      return own.second.begin < theirs.second.end && theirs.second.begin < own.second.end;
    });
  });
}

void GlobalPort::start(u64 turn) {
  turn_ = turn;
  is_ahead_ = true;
  read_.clear();
  written_.clear();
  deferred_.clear();
  data_.clear();
  facts_.clear();
  poll();
}

bool GlobalPort::must_defer(const Accesses& accesses) {
  const bool needs_old_value = accesses.access == Access::atomic && accesses.op->dst.size != 0;
  if (needs_old_value || deferred_.size() == kMostDeferred) take_turn();
  if (accesses.access == Access::read) {
    if (is_ahead_) read_.add(accesses);
  } else if (launch_.is_parallel) {
    (is_ahead_ ? written_ : launch_.written).add(accesses);
  }
  return is_ahead_;
}

void GlobalPort::defer(const Accesses& accesses, const Past& past) {
  const bool reads = accesses.access == Access::read;
  if (reads && (launch_.watch == nullptr || launch_.watch->is_harmless(accesses))) return;
  deferred_.push_back({accesses, past, data_.size(), facts_.size()});
  if (!reads) data_.insert(data_.end(), accesses.data, accesses.data_of(kLanes));
  if (past.facts != nullptr) facts_.insert(facts_.end(), past.facts, past.facts + kLanes);
}

GlobalState& GlobalPort::take_turn() {
  if (!is_ahead_) return launch_;
  launch_.turns.wait_for(turn_);
  launch_.written.add(written_);
  // NOLINTNEXTLINE(bugprone-std-exception-baseclass): nothing but the launch may catch it
  if (read_.overlaps(launch_.written)) throw Conflict{};
  is_ahead_ = false;
  for (auto& [accesses, past, data, facts] : deferred_) {
    accesses.data = data_.data() + data;
    if (past.facts != nullptr) past.facts = &facts_[facts];
    if (launch_.watch != nullptr) launch_.watch->check(accesses, past);
    accesses.carry_out();
  }
  deferred_.clear();
  return launch_;
}

}  // namespace ptxemu
