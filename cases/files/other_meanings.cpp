#include "cases/files/other_meanings.hpp"

#include "cases/files/stored_type.hpp"
#include "oracle/operands.hpp"

namespace attncheck {
namespace {

bool is_raw_bits(const Array& array) {
  return array.dtype == DType::int16 || array.dtype == DType::uint16;
}

template <class Map>
Array converted(const Array& from, DType type, const Map& map) {
  std::string bytes(from.size() * bytes_of(type), '\0');
  for (Index i = 0; i < from.size(); ++i) {
    store(type, map(from[i]), reinterpret_cast<std::byte*>(&bytes[i * bytes_of(type)]));
  }
  return {type, from.shape, Bytes(std::move(bytes))};
}

}  // namespace

std::vector<DType> other_types(const Arrays& arrays) {
  std::vector<DType> types;
  const auto q = arrays.find("q");
  if (q == arrays.end() || is_fp8(q->second.dtype)) return types;
  for (const DType type : {DType::bf16, DType::fp16}) {
    // Under autocast a gradient comes back in float32, but with the values of the narrower type.
    const auto fits = [&](Operand output) {
      const auto found = arrays.find(std::string(name_of(output)));
      return found == arrays.end() || !has_channels(output) || is_raw_bits(found->second) ||
             holds(type, found->second);
    };
    const bool fits_all =
        arrays.contains("o") ? fits(Operand::o) : std::ranges::all_of(kOutputs, fits);
    if (type != q->second.dtype && fits_all) types.push_back(type);
  }
  return types;
}

std::vector<MaskMeaning> other_mask_meanings(const Arrays& arrays) {
  const bool is_mask = arrays.contains("mask");
  const bool has_both = is_mask && arrays.contains("bias");
  if (!is_mask && !arrays.contains("bias")) return {};
  const Array& saved = arrays.at(is_mask ? "mask" : "bias");
  const auto same = [](double x) { return x; };
  const auto opposite = [](double x) { return 1 - x; };

  std::vector<MaskMeaning> meanings;
  if (holds_only_0_and_1(saved)) {
    if (is_floating(saved.dtype)) {
      meanings.push_back({{{"mask", converted(saved, DType::boolean, same)}},
                          "the mask's 1.0 is a visible key and its 0.0 a hidden one, so give "
                          "mask.bool() as 'mask'"});
    }
    meanings.push_back({{{"mask", converted(saved, DType::boolean, opposite)}},
                        "the mask is inverted, with true for a hidden key, so give ~mask.bool() "
                        "as 'mask'"});
  }
  if (has_both) {
    for (MaskMeaning& meaning : meanings) meaning.tensors["bias"] = arrays.at("bias");
  } else if (is_mask) {
    meanings.push_back({{{"bias", converted(saved, DType::fp64, same)}},
                        holds_only_0_and_1(saved)
                            ? "the mask was added to the scores as 0.0 and 1.0, which hides no "
                              "key; if that is meant, give mask.float() as 'bias'"
                            : "the mask is added to the scores, so name it 'bias'"});
  }
  return meanings;
}

}  // namespace attncheck
