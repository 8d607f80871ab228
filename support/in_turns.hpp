// An order in which every kind of item comes up early.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace attncheck {

/// The first item of each kind, then the second of each, and so on.
template <typename Item, typename KindOf>
std::vector<Item> in_turns(std::vector<Item> items, KindOf kind_of) {
  std::map<std::string, std::size_t> seen;
  std::vector<std::pair<std::size_t, std::size_t>> turns;
  turns.reserve(items.size());
  for (const Item& item : items) {
    turns.emplace_back(seen[std::invoke(kind_of, item)]++, turns.size());
  }
  std::ranges::sort(turns);
  std::vector<Item> ordered;
  ordered.reserve(items.size());
  for (const auto& [turn, n] : turns) ordered.push_back(std::move(items[n]));
  return ordered;
}

}  // namespace attncheck
