// From a kernel's text to a program that is ready to run.
#pragma once

#include <span>

#include "gpu/emulator/module.hpp"

namespace ptxemu {

/// Decodes a kernel, with the functions that it calls inlined. Each register has its own slots.
Program decode_kernel(Module& module, const Function& kernel);

/// Lists the registers that may be read before they are written, and marks the ops that use them.
void find_unset_registers(Program& program, std::span<const Slot> predicates);

/// Marks each plain load that only gives a compare-and-swap loop its first guess.
void find_guesses(Program& program);

/// Marks each load whose value matters only to a guarded store to the same bytes, and that store.
void find_updates_in_place(Program& program);

/// Fuses a mul with the adds and subs that use its product, if nothing else uses it.
void fuse_multiplications(Program& program);

/// Makes a red of each atom whose result nothing reads, so that it need not wait for its turn.
void drop_unread_results(Program& program);

/// Lists the slots that a wgmma works on and those that get copies of them, and marks the other ops
/// that use one.
std::vector<Slot> find_product_registers(Program& program);

/// Lets values that live inside one basic block share slots, which keeps a warp in the cache. The
/// slots of products are shared with none, and come first.
void reuse_slots(Program& program, std::span<const Slot> of_products);

}  // namespace ptxemu
