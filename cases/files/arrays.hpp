// Named arrays as they lie in a file: .safetensors, .npz, or a folder of .npy.
// Every function here throws InputError, naming the tensor where one is at fault.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "oracle/format.hpp"
#include "oracle/tensor.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace attncheck {

/// How a file format writes the name of a type.
struct TypeName {
  DType dtype;
  std::string_view name;
};

/// Bytes that never change. Copies share them, since a cache may take gigabytes.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string own);
  /// Borrows memory that outlives every copy.
  explicit Bytes(std::string_view borrowed) : view_(borrowed) {}

  [[nodiscard]] const char* data() const { return view_.data(); }
  [[nodiscard]] std::size_t size() const { return view_.size(); }
  [[nodiscard]] std::string_view view() const { return view_; }
  [[nodiscard]] Bytes part(Index first, Index count) const;

 private:
  std::shared_ptr<const std::string> owner_;
  std::string_view view_;
};

struct Array {
  DType dtype = DType::fp64;
  std::vector<Index> shape;
  Bytes bytes;  // little-endian, last axis fastest

  [[nodiscard]] Index size() const { return std::ssize(bytes) / bytes_of(dtype); }
  double operator[](Index i) const;
  /// Fills `to` with the elements from `first` on.
  void read(Index first, std::span<double> to) const;
  [[nodiscard]] std::string shape_text() const;
};

using Arrays = std::map<std::string, Array>;

/// Is given the name of each array in a file. Those it declines are not read, or even checked.
using Wanted = std::function<bool(const std::string&)>;

/// How much of each array is read. For a header alone, the array has no bytes, and one that is
/// malformed or of an unknown type is left out.
enum class Part : std::uint8_t { header, whole };

/// Reading and writing. The path's extension says which format it is.
Arrays read_arrays(const std::filesystem::path& path, const Wanted& wanted,
                   Part part = Part::whole);
void write_arrays(const std::filesystem::path& path, const Arrays& arrays);

/// Throws unless write_arrays() can tell the format from the path.
void check_output_path(const std::filesystem::path& path);

/// Throws the InputError for AMD's FP8 types, which have another bias and no negative zero.
[[noreturn]] void refuse_fnuz(std::string_view name, std::string_view type);

// For the formats' own use.

/// Throws the InputError that says how to convert a file from torch.save.
[[noreturn]] void refuse_pickle(const std::filesystem::path& path);

Arrays read_safetensors(const std::filesystem::path& path, const Wanted& wanted, Part part);
void write_safetensors(const std::filesystem::path& path, const Arrays& arrays);
Arrays read_npz(const std::filesystem::path& path, const Wanted& wanted, Part part);
void write_npz(const std::filesystem::path& path, const Arrays& arrays);
Arrays read_npy_folder(const std::filesystem::path& path, const Wanted& wanted, Part part);
void write_npy_folder(const std::filesystem::path& path, const Arrays& arrays);

/// Adds what `read` gives. An InputError from it is passed on only if the whole array was wanted.
void add_array(Arrays& arrays, const std::string& name, Part part,
               const std::function<Array()>& read);

/// The bytes that an array's shape calls for. Refuses a shape past the limit, before memory is
/// taken. That of K and V is higher, since they need not be held in float64.
Index checked_bytes(const std::string& name, const Array& array);

/// A parser callback for nlohmann::json, whose values are copied and printed recursively.
template <class Json>
bool refuse_deep_nesting(int depth, typename Json::parse_event_t /*event*/, Json& /*value*/) {
  if (depth > 16) throw InputError("the JSON is nested too deeply");
  return true;
}

}  // namespace attncheck
