#include "cases/files/saved_cache.hpp"

namespace attncheck {
namespace {

Operand new_rows_of(Operand cache) {
  return cache == Operand::k ? Operand::k_new : Operand::v_new;
}

}  // namespace

/// The rows of K or of V, whether they are in the cache or yet to be appended to it.
class SavedCache::Rows {
 public:
  Rows(const SavedCache& cache, const Problem& problem, Operand operand)
      : places_(cache.places_),
        stored_(operand, cache.saved_.need(operand), cache.cache_shape(problem, operand),
                cache.layout_.layout, problem.kv_type()) {
    if (places_.new_rows() == 0) return;
    appended_.emplace(new_rows_of(operand), cache.saved_.need(new_rows_of(operand)),
                      cache.new_shape(problem, operand), cache.layout_.layout, problem.kv_type());
  }

  /// `keys` are the sequence's, and `key` counts from the first of them.
  void read(Index sequence, Index head, const Range& keys, Index key, bool takes_part,
            std::span<double> to) {
    const Index first_new = keys.size() - places_.new_rows();
    if (appended_ && key >= first_new) {
      appended_->read({sequence, head, key - first_new}, takes_part, to);
    } else if (const std::optional<Position> at = places_.locate(sequence, keys.begin, key)) {
      stored_.read({at->batch, head, at->row}, takes_part, to);
    }
  }

  void add_notes(std::vector<std::string>& notes) const {
    stored_.add_notes(notes);
    if (appended_) appended_->add_notes(notes);
  }

 private:
  const KeyPlaces& places_;
  InputRows stored_;
  std::optional<InputRows> appended_;
};

SavedCache::SavedCache(const OperandArrays& saved, Problem& problem,
                       std::vector<std::string>& notes)
    : saved_(saved),
      layout_{saved.layout.layout, is_gathered(saved) ? 4 : saved.layout.rank},
      shape_(saved.shape(Operand::k, layout_)),
      places_(saved, shape_, problem, notes) {
  problem.kv_heads = shape_.heads;
  problem.value_size = saved.shape(Operand::v, layout_).columns;
}

Shape SavedCache::cache_shape(const Problem& problem, Operand operand) const {
  const Shape logical = shape_of(problem, operand);
  return is_gathered(saved_) ? Shape{shape_.batch, shape_.heads, shape_.rows, logical.columns}
                             : logical;
}

Shape SavedCache::new_shape(const Problem& problem, Operand operand) const {
  Shape shape = shape_of(problem, operand);
  shape.rows = places_.new_rows();
  return shape;
}

void SavedCache::check_places(const Problem& problem, const RowFlags& used) const {
  for (const Operand operand : {Operand::k, Operand::v}) {
    std::ignore = saved_.floats(operand, layout_.axes(operand, cache_shape(problem, operand)));
    if (!saved_.has(Operand::k_new)) continue;
    std::ignore =
        saved_.floats(new_rows_of(operand), layout_.axes(operand, new_shape(problem, operand)));
  }
  places_.check_table(problem, used);
}

void SavedCache::read_all(const Problem& problem, Operand operand, const RowFlags& used,
                          std::vector<std::string>& notes, Tensor* to) const {
  Rows rows(*this, problem, operand);
  std::vector<double> scratch(shape_of(problem, operand).columns);
  for (Index s = 0; s < problem.sequences(); ++s) {
    const Index b = problem.packed() ? 0 : s;
    const Range keys = problem.keys_of(s);
    for (Index j = keys.begin; j < keys.end; ++j) {
      for (Index h = 0; h < problem.kv_heads; ++h) {
        rows.read(s, h, keys, j - keys.begin, used[{b, h, j}] != 0,
                  to != nullptr ? to->row(b, h, j) : scratch);
      }
    }
  }
  rows.add_notes(notes);
}

Tensor SavedCache::read(const Problem& problem, Operand operand, const RowFlags& used,
                        std::vector<std::string>& notes) const {
  if (!is_gathered(saved_) && problem.seqused_k.empty()) {
    return read_input(saved_, problem, operand, used, notes);
  }
  Tensor tensor(shape_of(problem, operand));
  read_all(problem, operand, used, notes, &tensor);
  return tensor;
}

void SavedCache::screen(const Problem& problem, Operand operand, const RowFlags& used,
                        std::vector<std::string>& notes) const {
  read_all(problem, operand, used, notes, nullptr);
}

void SavedCache::read_head(const Problem& problem, Operand operand, Index sequence, Index head,
                           Tensor& to) const {
  Rows rows(*this, problem, operand);
  const Range keys = problem.keys_of(sequence);
  for (Index key = 0; key < keys.size(); ++key) {
    rows.read(sequence, head, keys, key, false, to.row(0, 0, key));
  }
}

Index SavedCache::bytes() const {
  return std::ssize(saved_.need(Operand::k).bytes) + std::ssize(saved_.need(Operand::v).bytes);
}

}  // namespace attncheck
