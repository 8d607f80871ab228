#include "gpu/emulator/sanitizer/counters.hpp"

#include <algorithm>
#include <numeric>

#include "gpu/emulator/sanitizer/site.hpp"

namespace ptxemu {
namespace {

constexpr u32 kSectorBytes = 32;
constexpr u32 kBanks = 32;
constexpr u32 kBankBytes = 4;

// In the order of InstructionClass.
constexpr std::array kClassNames{"mma",    "float",  "special", "convert", "integer", "move",
                                 "memory", "atomic", "shuffle", "barrier", "control"};

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// The bits from `first` on, of 32.
u32 bits(u64 first, u32 count) {
  return static_cast<u32>(((u64{1} << count) - 1) << first);
}

}  // namespace

InstructionClass class_of(std::string_view mnemonic) {
  using enum InstructionClass;
  const std::string_view opcode = mnemonic.substr(0, mnemonic.find('.'));
  if (opcode == "mma" || mnemonic.starts_with("wmma.mma") || mnemonic.starts_with("wgmma.mma")) {
    return mma;
  }
  const auto has = [&](std::string_view part) {
    return mnemonic.find(part) != std::string_view::npos;
  };
  if (is_among(opcode, {"bar", "barrier", "fence", "membar", "mbarrier", "wgmma"}) ||
      (opcode == "cp" && (has(".wait_") || has(".commit_") || has(".mbarrier.")))) {
    return barrier;
  }
  if (is_among(opcode, {"mov", "selp", "cvta", "prmt"}) || mnemonic.starts_with("ld.param")) {
    return move;
  }
  if (is_among(opcode, {"ld", "ldu", "st", "cp", "ldmatrix", "stmatrix", "wmma", "tensormap"})) {
    return memory;
  }
  if (is_among(opcode, {"atom", "red"})) return atomic;
  if (is_among(opcode, {"shfl", "vote", "match", "redux", "movmatrix", "activemask", "elect"})) {
    return shuffle;
  }
  if (is_among(opcode, {"bra", "brx", "ret", "exit", "call", "trap", "setmaxnreg"})) return control;
  if (is_among(opcode, {"ex2", "lg2", "rcp", "sqrt", "rsqrt", "sin", "cos", "tanh"})) {
    return special;
  }
  if (opcode == "cvt") return convert;
  const std::optional<Type> type = type_named(mnemonic.substr(mnemonic.rfind('.') + 1));
  return type && is_float(*type) ? floating : integer;
}

void Counters::touch(const Accesses& accesses) {
  std::vector<Piece>& pieces = accesses.space == Space::global ? global_ : shared_;
  const std::size_t before = pieces.size();
  pieces.resize(before + std::popcount(accesses.lanes));
  Piece* next = &pieces[before];
  for_each_lane(accesses.lanes,
                [&](int lane) { *next++ = {accesses.address[lane], accesses.bytes, lane}; });
}

void Counters::add(const Counters& other) {
  for (const auto member : {&Counters::issues_, &Counters::skips_, &Counters::conflicts_}) {
    std::ranges::transform(this->*member, other.*member, (this->*member).begin(), std::plus{});
  }
  sectors_ += other.sectors_;
  fewest_sectors_ += other.fewest_sectors_;
}

void Counters::tally() {
  if (!global_.empty()) tally_sectors();
  if (!shared_.empty()) tally_banks();
  global_.clear();
  shared_.clear();
}

void Counters::tally_sectors() {
  if (!std::ranges::is_sorted(global_, {}, &Piece::address)) {
    std::ranges::sort(global_, {}, &Piece::address);
  }
  u64 bytes = 0;
  u64 end = 0;  // of the pieces so far
  for (const Piece& piece : global_) {
    sectors_ += u64(end == 0 || piece.address / kSectorBytes != (end - 1) / kSectorBytes);
    const u64 next = std::max(end, piece.address + piece.bytes);
    bytes += next - std::max(end, piece.address);
    end = next;
  }
  fewest_sectors_ += (bytes + kSectorBytes - 1) / kSectorBytes;
}

/// A bank gives one word in a pass, to any number of lanes.
u32 Counters::conflicts_among(std::span<const Piece> pieces) {
  u32 taken = 0;
  u32 twice = 0;
  for (const Piece& piece : pieces) {
    const u32 banks = bits(piece.address / kBankBytes % kBanks, (piece.bytes + 3) / kBankBytes);
    twice |= taken & banks;
    taken |= banks;
  }
  if (twice == 0) return 0;

  thread_local std::vector<u64> words;
  words.clear();
  for (const Piece& piece : pieces) {
    for (u32 at = 0; at < piece.bytes; at += kBankBytes) {
      const u64 word = (piece.address + at) / kBankBytes;
      if (words.empty() || words.back() != word) words.push_back(word);
    }
  }
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  std::array<u32, kBanks> depths{};
  for (const u64 word : words) ++depths.at(word % kBanks);
  return std::ranges::max(depths) - static_cast<u32>((words.size() + kBanks - 1) / kBanks);
}

/// Lanes are served 128 bytes at a time: all 32 for words, 16 for pairs and 8 for quads. Where wmma
/// puts its elements is not known, so it gets the least that any arrangement would cost.
void Counters::tally_banks() {
  const int group = static_cast<int>(kBanks * kBankBytes / std::max(shared_[0].bytes, kBankBytes));
  for (auto first = shared_.begin(); first != shared_.end();) {
    const int limit = (first->lane / group + 1) * group;
    const auto last =
        std::find_if(first, shared_.end(), [&](const Piece& p) { return p.lane >= limit; });
    conflicts_[pc_] += conflicts_among({first, last});
    first = last;
  }
}

// A branch that is never taken has still made its test.
std::vector<bool> Counters::ran() const {
  std::vector<bool> ran(issues_.size());
  for (std::size_t pc = 0; pc < ran.size(); ++pc) {
    ran[pc] = issues_[pc] > (program_->ops[pc].flow == Flow::branch ? 0 : skips_[pc]);
  }
  return ran;
}

void Counters::add_to(KernelCounts& counts) const {
  ++counts.launches;
  counts.sectors += sectors_;
  counts.fewest_sectors += fewest_sectors_;
  std::array<u64, kClassNames.size()> by_class{};
  for (u32 pc = 0; pc < issues_.size(); ++pc) {
    const Origin& origin = program_->origins[pc];
    if (origin.is_first) by_class.at(static_cast<u8>(origin.kind)) += issues_[pc];
    if (conflicts_[pc] != 0) counts.bank_conflicts[line_of(*program_, pc)] += conflicts_[pc];
  }
  for (std::size_t n = 0; n < by_class.size(); ++n) {
    if (by_class.at(n) != 0) counts.instructions[kClassNames.at(n)] += by_class.at(n);
  }
}

}  // namespace ptxemu
