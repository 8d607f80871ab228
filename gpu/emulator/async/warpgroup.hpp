// The products that four warps have started together. Each reads shared memory and writes its
// accumulators only at the wait that covers it, which is as late as it may.
#pragma once

#include <deque>

#include "gpu/emulator/async/product.hpp"
#include "gpu/emulator/sanitizer/async_watch.hpp"

namespace ptxemu {

/// A wgmma has more registers than an op can name. Its first op has B's descriptor, whether to add
/// and A's descriptor as sources. Then come an op that reads A, those that read D and those that
/// write D, so many registers in each. They only tell the decoder's passes of that.
inline constexpr u32 kRegistersPerOp = 8;

class Warpgroup {
 public:
  Warpgroup(const Program& program, std::span<Warp> warps);

  void fence(const Warp& warp);
  void start(Warp& warp, const Op& op);
  void commit(const Warp& warp);
  /// Completes all but the newest `pending` groups, unless another warp has yet to start them.
  bool try_wait(const Warp& warp, const Op& op, u32 pending);

  /// Comes before any other op that uses the registers of a product.
  void use_registers(const Warp& warp, const Op& op);

 private:
  /// One warp's view of a product.
  struct Share {
    const Op* op = nullptr;
    bool is_due = false;  // started, and not yet computed
    ProductPart part;
    Issue issue;  // with the sanitizer
  };

  struct Product {
    ProductForm form;
    std::array<u64, 2> descriptors;
    std::vector<u64> a_rows;
    std::vector<u64> b_rows;
    u32 first_warp;  // that started it
    std::array<Share, kWarpsPerGroup> shares;
  };

  /// Products are numbered from 1, and so are the stretches between fences.
  struct Register {
    u32 writer = 0;   // the last product that has it in D
    u32 reader = 0;   // or in A
    u32 written = 0;  // the stretch in which another op last wrote it
    u32 used = 0;     // or used it at all
    u32 pc = 0;       // of that op
  };

  struct Member {
    Warp* warp;
    std::vector<Register> registers;
    u32 stretch = 1;
    u32 started = 0;
    u32 computed = 0;
    u32 completed = 0;
    std::deque<u32> groups;  // the last product of each
  };

  Member& member_for(const Warp& warp) { return members_[warp.index % kWarpsPerGroup]; }
  Product& product(u32 number) { return products_[number - forgotten_ - 1]; }
  Product& find_or_add(Warp& warp, const Op& op);
  /// Computes the products up to this number, for these members.
  void compute(u32 last, std::span<Member> members);
  void copy_registers(Member& member, const Op& op);
  void watch_start(Member& member, const Op& op, Product& product);
  void check_register(Member& member, const Op& op, Slot slot, bool is_accumulator);
  static void report(Member& member, const Op& op, u32 earlier, std::string_view message);

  const Program* program_;
  std::vector<Member> members_;
  std::deque<Product> products_;  // that some warp has not completed
  u32 forgotten_ = 0;
};

}  // namespace ptxemu
