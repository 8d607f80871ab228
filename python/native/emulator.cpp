// Loads PTX, and launches its kernels in the emulator: on copies of the caller's arrays, or on
// memory that the caller has lent to a device.

#include <nanobind/stl/shared_ptr.h>

#include <cstring>

#include "gpu/emulator/async/tensor_map.hpp"
#include "gpu/emulator/device.hpp"
#include "gpu/emulator/errors.hpp"
#include "python/native/binding.hpp"
#include "support/parallel.hpp"

namespace attncheck::python {
namespace {

using Writable = nb::ndarray<nb::device::cpu>;
using Sizes = std::vector<std::uint32_t>;

/// A copy on the device of the host arrays of one launch. Arrays that overlap share one allocation,
/// which starts and ends where they do, so that an access outside them faults. It is aligned as
/// they are, so that a wide access to a slice faults where it would on a GPU.
class DeviceCopy {
 public:
  explicit DeviceCopy(ptxemu::GlobalMemory& memory) : memory_(memory) {}
  DeviceCopy(const DeviceCopy&) = delete;
  DeviceCopy(DeviceCopy&&) = delete;
  DeviceCopy& operator=(const DeviceCopy&) = delete;
  DeviceCopy& operator=(DeviceCopy&&) = delete;
  ~DeviceCopy() {
    for (const auto& [begin, span] : spans_) memory_.release(span.address);
  }

  void add(const Writable& array) {
    if (array.size() == 0) return;
    auto* begin = static_cast<std::byte*>(array.data());
    std::byte* end = begin + array.itemsize();
    for (std::size_t axis = 0; axis < array.ndim(); ++axis) {
      const Index reach =
          Index(array.shape(axis) - 1) * array.stride(axis) * Index(array.itemsize());
      (reach < 0 ? begin : end) += reach;
    }
    std::erase_if(spans_, [&](const auto& entry) {
      const bool overlaps = entry.first < end && begin < entry.second.end;
      if (overlaps) {
        begin = std::min(begin, entry.first);
        end = std::max(end, entry.second.end);
      }
      return overlaps;
    });
    spans_[begin] = {end};
  }

  void upload() {
    for (auto& [begin, span] : spans_) {
      const auto skew = reinterpret_cast<std::uintptr_t>(begin) % ptxemu::GlobalMemory::kAlignment;
      span.address = memory_.allocate(span.end - begin, static_cast<std::uint8_t>(skew));
      if (span.address == 0) throw std::bad_alloc();
      std::memcpy(memory_.find(span.address, span.end - begin), begin, span.end - begin);
      memory_.mark_written(span.address, span.end - begin);
    }
  }

  void download() const {
    for (const auto& [begin, span] : spans_) {
      std::memcpy(begin, memory_.find(span.address, span.end - begin), span.end - begin);
    }
  }

  [[nodiscard]] std::uint64_t address_of(const Writable& array) const {
    if (array.size() == 0) return 0;
    auto* data = static_cast<std::byte*>(array.data());
    const auto& [begin, span] = *std::prev(spans_.upper_bound(data));
    return span.address + (data - begin);
  }

 private:
  struct Span {
    std::byte* end = nullptr;
    std::uint64_t address = 0;
  };

  ptxemu::GlobalMemory& memory_;
  std::map<std::byte*, Span> spans_;
};

void raise_first_hazard(const ptxemu::Observations& observations) {
  for (const ptxemu::Hazard& hazard : observations.hazards) {
    if (hazard.kind == ptxemu::HazardKind::uninitialised) continue;
    std::string text = hazard.message;
    for (const ptxemu::Site& site : hazard.sites) {
      text += fmt::format("; {} {}", site.action, site.text());
    }
    throw ptxemu::Fault("{}", text);
  }
}

ptxemu::Settings settings_in(const nb::dict& settings) {
  return {
      .schedule_seed = entry<std::uint64_t>(settings, "seed"),
      .fuse = entry<bool>(settings, "fuse"),
      .seconds = entry<double>(settings, "seconds"),
      .sanitize = entry<bool>(settings, "sanitize"),
      .poison = ptxemu::Poison(entry<std::uint8_t>(settings, "poison")),
      .threads = settings.contains("threads") ? entry<int>(settings, "threads") : spare_threads()};
}

ptxemu::Dim3 dim3_of(const Sizes& sizes) {
  return {sizes.at(0), sizes.at(1), sizes.at(2)};
}

class PtxModule {
 public:
  PtxModule(std::string text, std::shared_ptr<ptxemu::Device> device)
      : device_(std::move(device)), module_(device_->load(std::move(text))) {}
  explicit PtxModule(std::string text)
      : PtxModule(std::move(text), std::make_shared<ptxemu::Device>()) {
    has_own_device_ = true;
  }

  [[nodiscard]] std::vector<std::string> kernels() const {
    std::vector<std::string> names;
    for (const auto& [name, function] : module_.syntax().functions) {
      if (function.is_kernel) names.emplace_back(name);
    }
    return names;
  }

  std::vector<std::size_t> parameter_bytes(const std::string& name) {
    const std::vector<ptxemu::Parameter>& parameters = program(name).parameters;
    std::vector<std::size_t> bytes(parameters.size());
    std::ranges::transform(parameters, bytes.begin(), &ptxemu::Parameter::bytes);
    return bytes;
  }

  /// Each argument is an array, or the bytes of its parameter. `cluster` is empty without one.
  void launch(const std::string& name, const Sizes& grid, const Sizes& block,
              const std::vector<nb::object>& arguments, std::uint32_t shared_bytes,
              const Sizes& cluster, const nb::dict& settings) {
    device_->begin(settings_in(settings));
    const ptxemu::Program& code = program(name);
    ptxemu::LaunchShape shape{dim3_of(grid), dim3_of(block), shared_bytes};
    if (!cluster.empty()) shape.cluster = dim3_of(cluster);
    if (has_own_device_) {
      const bool needs_hopper = code.needs_hopper || code.cluster || shape.cluster;
      device_->architecture = ptxemu::architecture_named(needs_hopper ? "sm_90a" : "sm_80");
    }

    DeviceCopy copy(device_->memory);
    std::map<std::size_t, Writable> arrays;
    for (std::size_t n = 0; n < arguments.size(); ++n) {
      if (nb::isinstance<nb::bytes>(arguments[n])) continue;
      if (!nb::try_cast(arguments[n], arrays[n], false)) {
        throw InputError("argument {} is no number, and no writable array on the CPU", n);
      }
      copy.add(arrays[n]);
    }
    copy.upload();
    std::vector<std::uint64_t> addresses(arguments.size());
    std::vector<const void*> pointers(arguments.size());
    for (std::size_t n = 0; n < arguments.size(); ++n) {
      const bool is_array = arrays.contains(n);
      if (is_array) addresses[n] = copy.address_of(arrays[n]);
      pointers[n] = is_array ? &addresses[n] : nb::borrow<nb::bytes>(arguments[n]).data();
      const std::size_t bytes = is_array ? sizeof addresses[n] : nb::len(arguments[n]);
      if (bytes != code.parameters.at(n).bytes) {
        throw InputError("argument {} has {} bytes, but its parameter {}", n, bytes,
                         code.parameters[n].bytes);
      }
    }
    const std::size_t most_shared = device_->architecture->most_shared_bytes();
    // There is no call with which to opt into more shared memory or larger clusters, so every
    // kernel has.
    const ptxemu::LoadedKernel kernel{module_, name, 0, most_shared - code.static_shared_bytes,
                                      true};
    try {
      device_->launch(kernel, shape, pointers);
    } catch (const ptxemu::Refused& refused) {
      throw ptxemu::Fault("the launch of {} is refused: {}", name, refused.what());
    }
    copy.download();
  }

  /// Of the last launch.
  [[nodiscard]] const ptxemu::Observations& observations() const { return device_->observations; }

 private:
  const ptxemu::Program& program(const std::string& name) {
    return device_->program_of({module_, name});
  }

  std::shared_ptr<ptxemu::Device> device_;
  ptxemu::Module& module_;
  bool has_own_device_ = false;  // which is then the first GPU that has the kernel's instructions
};

/// As cuTensorMapEncodeTiled, with steps of 1.
nb::bytes tensor_map(int type, std::uint64_t address, const std::vector<std::uint64_t>& sizes,
                     const std::vector<std::uint64_t>& strides, const Sizes& box, int swizzle,
                     bool fills_with_nan) {
  const ptxemu::TensorMap map = ptxemu::encode(
      {type, address, sizes, strides, box, Sizes(box.size(), 1), 0, swizzle, int(fills_with_nan)});
  return nb::bytes(&map, sizeof map);
}

std::shared_ptr<ptxemu::Device> make_device(std::string_view architecture) {
  auto device = std::make_shared<ptxemu::Device>();
  device->architecture = ptxemu::architecture_named(architecture);
  if (device->architecture == nullptr) throw InputError("no GPU is called {}", architecture);
  return device;
}

/// The block is aligned as cudaMalloc's are if the host's is aligned as PyTorch's are.
std::uint64_t borrow(ptxemu::Device& device, std::uintptr_t host, std::size_t bytes) {
  constexpr std::size_t kHostAlignment = 64;
  auto* data = reinterpret_cast<std::byte*>(host);  // NOLINT(performance-no-int-to-ptr)
  const std::uint64_t address =
      device.memory.borrow({data, bytes}, static_cast<std::uint8_t>(host % kHostAlignment));
  if (address == 0) throw std::bad_alloc();
  return address;
}

void name_block(ptxemu::Device& device, std::uint64_t address, std::string name) {
  if (device.memory.find(address, 0) == nullptr) throw InputError("no block is at {:#x}", address);
  ptxemu::Region region = device.memory.region_at(address);
  region.name = std::move(name);
  device.memory.narrow(region);
}

void bind_device(nb::module_& module) {
  using ptxemu::Architecture;
  using ptxemu::Device;
  nb::class_<Architecture>(module, "Architecture")
      .def_ro("name", &Architecture::name)
      .def_ro("capability", &Architecture::capability)
      .def_ro("multiprocessors", &Architecture::multiprocessors)
      .def_ro("threads_per_multiprocessor", &Architecture::threads_per_multiprocessor)
      .def_ro("shared_kib_per_multiprocessor", &Architecture::shared_kib_per_multiprocessor)
      .def_ro("l2_mib", &Architecture::l2_mib)
      .def_prop_ro("most_shared_bytes", &Architecture::most_shared_bytes)
      .def_prop_ro("description", &Architecture::description);
  module.def("architectures", [] {
    return std::vector(ptxemu::kArchitectures.begin(), ptxemu::kArchitectures.end());
  });
  nb::class_<Device>(module, "Device")
      .def(nb::new_(&make_device))
      .def("borrow", borrow)
      .def("name", name_block)
      .def("release", [](Device& d, std::uint64_t address) { d.memory.release(address); });
}

}  // namespace

void bind_emulator(nb::module_& module) {
  // Later ones are tried first.
  const nb::exception<ptxemu::Error> fault(module, "KernelFault", PyExc_RuntimeError);
  const nb::exception<ptxemu::Unmodelled> unmodelled(module, "Unmodelled", PyExc_RuntimeError);
  const nb::exception<ptxemu::Timeout> timeout(module, "KernelTimeout", fault);
  bind_device(module);
  module.def("tensor_map", tensor_map);
  nb::class_<PtxModule>(module, "PtxModule")
      .def(nb::init<std::string, std::shared_ptr<ptxemu::Device>>())
      .def(nb::init<std::string>())
      .def("kernels", &PtxModule::kernels)
      .def("parameter_bytes", &PtxModule::parameter_bytes)
      .def("launch", &PtxModule::launch)
      .def("observations", [](const PtxModule& m) { return to_text(m.observations()); })
      .def("raise_first_hazard", [](const PtxModule& m) { raise_first_hazard(m.observations()); });
}

}  // namespace attncheck::python
