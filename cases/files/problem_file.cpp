#include "cases/files/problem_file.hpp"

#include "cases/files/head_tensors.hpp"
#include "cases/files/merge_file.hpp"
#include "cases/files/names.hpp"
#include "cases/files/reading_notes.hpp"
#include "cases/files/saved_cache.hpp"
#include "cases/files/score_tensors.hpp"
#include "cases/files/slices.hpp"
#include "cases/files/stored_type.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

class Reader {
 public:
  Reader(Arrays arrays, const FileOptions& options, std::vector<std::string> ignored)
      : options_(options),
        saved_{with_usual_names(std::move(arrays), file_.notes), std::move(ignored)} {
    std::ranges::sort(saved_.ignored);
  }

  ProblemFile read() && {
    if (is_merge(saved_)) {
      read_merge(saved_, options_, file_);
    } else {
      read_sizes_and_options();
      refuse_training_with_inference();
      read_head_tensors(saved_, file_);
      read_score_tensors(saved_, options_.purpose, file_);
      read_inputs();
      read_outputs();
    }
    file_.layout = saved_.layout;
    describe_reading(saved_, options_.purpose, file_);
    return std::move(file_);
  }

  void read_sizes_and_options() {
    saved_.layout = choose_layout();
    saved_.is_layout_assumed = !options_.layout && saved_.layout.rank == 4;
    Problem& p = file_.problem;
    read_types();
    const Shape q = saved_.shape(Operand::q, saved_.layout);
    if (std::ranges::count(saved_.need(Operand::q).shape, 0) > 0) {
      throw InputError("tensor 'q' has no elements");
    }
    p.batch = q.batch;
    p.heads = q.heads;
    p.queries = q.rows;
    p.head_size = q.columns;
    set_options(p, options_.values);
    if (is_packed()) p.cu_seqlens_q = saved_.offsets(Operand::cu_seqlens_q);
    if (p.cu_seqlens_q.size() == 1) throw InputError("cu_seqlens_q needs at least two offsets");
    p.seqused_q = saved_.per_sequence(Operand::seqused_q, p.sequences());
    cache_ = std::make_shared<SavedCache>(saved_, p, file_.notes);
    if (p.kv_heads > 0 && p.heads % p.kv_heads != 0) {
      throw InputError(
          "read as {}, the {} heads of q are not a multiple of the {} heads of k and v{}",
          saved_.layout.name(), p.heads, p.kv_heads, saved_.layout_hint());
    }
    if (is_sliced()) {
      file_.cache = cache_;
      validate_in_slices(p);
    } else {
      validate(p, options_.rows);
    }
  }

 private:
  [[nodiscard]] bool is_packed() const {
    return saved_.has(Operand::cu_seqlens_q) ||
           (saved_.has(Operand::cu_seqlens_k) && !is_gathered(saved_));
  }

  [[nodiscard]] bool is_sliced() const {
    const Problem& p = file_.problem;
    const bool is_sampled = 0 < options_.rows && options_.rows < p.queries;
    if (options_.slicing == Slicing::never || options_.purpose == Purpose::run || is_sampled ||
        saved_.has(Operand::d_o) || p.dropout > 0) {
      return false;
    }
    return options_.slicing == Slicing::always || is_worth_slicing(p);
  }

  [[nodiscard]] FileLayout choose_layout() const {
    const Array& q = saved_.need(Operand::q);
    const Array& k = saved_.need(Operand::k);
    const std::size_t rank = q.shape.size();
    if (is_gathered(saved_)) {
      if (k.shape.size() != 4 || (rank != 4 && (rank != 3 || !is_packed()))) {
        throw InputError(
            "tensor 'q' has shape {} and 'k' {}, but a cache needs 4 axes, and so does q unless it "
            "has 3 and cu_seqlens_q; give one query for each sequence as q[:, None]",
            q.shape_text(), k.shape_text());
      }
    } else if (rank < 2 || rank > 4 || k.shape.size() != rank) {
      throw InputError("tensor 'q' has shape {} and 'k' {}, but both need 2, 3 or 4 axes",
                       q.shape_text(), k.shape_text());
    }
    if (rank != 3 || is_packed() || options_.layout) {
      return {options_.layout.value_or(Layout::bshd), rank};
    }
    // One head is far likelier than one query with one key.
    if (q.shape[0] == 1 && k.shape[0] == 1) return {Layout::bhsd, 3};
    if (q.shape[1] == 1 && k.shape[1] == 1) return {Layout::bshd, 3};
    throw InputError(
        "tensor 'q' has shape {}, which is ambiguous: pass {} if that is (H, S, D) or (B, S, D), "
        "or {} if it is (S, H, D)",
        q.shape_text(), spell("layout", "bhsd"), spell("layout", "bshd"));
  }

  void read_types() {
    settle_types(saved_, options_.dtype, file_.problem);
    if (!options_.dtype) file_.narrower = narrower_type(saved_);
    if (!file_.narrower) return;
    file_.notes.push_back(fmt::format(
        "the inputs are fp32, but every value fits {0}; if the kernel's type is that, pass {1}",
        name_of(*file_.narrower), spell("dtype", name_of(*file_.narrower))));
  }

  /// No kernel trains with FP8 inputs or a cache, so the bounds are not derived for that.
  void refuse_training_with_inference() const {
    const Problem& p = file_.problem;
    if (!p.quantised() && !p.has_wide_q() && !is_gathered(saved_)) return;
    const std::string_view cache =
        p.cache.page > 0 ? "a paged cache" : "a cache that keys are gathered from";
    std::string_view what = p.quantised() ? "FP8 inputs" : cache;
    if (p.has_wide_q()) what = "a float32 Q beside 16-bit K and V";
    for (const Operand operand : kOperands) {
      if (pass_of(operand) != Pass::backward || !saved_.has(operand)) continue;
      throw InputError("tensor '{}' belongs to the backward pass, and there is none with {}",
                       name_of(operand), what);
    }
    if (p.dropout > 0) throw InputError("dropout cannot be used with {}", what);
  }

  void read_inputs() {
    const Problem& p = file_.problem;
    Inputs& in = file_.inputs;
    const Usage usage = find_usage(p, in);
    cache_->check_places(p, usage.keys);
    for (const Operand input : kChannelInputs) {
      if (pass_of(input) == Pass::backward && !saved_.has(input)) continue;
      if (!is_key_side(input)) {
        in[input] = read_input(saved_, p, input, usage.queries, file_.notes);
      } else if (!file_.cache) {
        in[input] = cache_->read(p, input, usage.keys, file_.notes);
      } else if (options_.screens_cache) {
        cache_->screen(p, input, usage.keys, file_.notes);
      }
    }
    for (const auto& [input, descale] : kDescales) apply_descales(p, in[descale], input, in[input]);
  }

  void read_outputs() {
    Problem& p = file_.problem;
    for (const Operand output : kOutputs) {
      if (!saved_.has(output)) continue;
      if (is_gradient(output) && !file_.inputs.backward()) {
        throw InputError("tensor '{}' cannot be judged without tensor 'do'", name_of(output));
      }
      if (is_score_gradient(output)) continue;  // it came with what it is the gradient of
      const Shape shape = shape_of(p, output);
      file_.outputs[output] =
          has_channels(output) ? saved_.rows(output, shape) : saved_.per_query(output, shape);
    }
    const bool wants_all = options_.purpose != Purpose::check && file_.inputs.backward();
    p.bias_gradient = p.bias && (wants_all || saved_.has(Operand::dbias));
    p.sink_gradient = p.sinks && (wants_all || saved_.has(Operand::dsinks));
  }

  const FileOptions& options_;
  ProblemFile file_;
  OperandArrays saved_;
  std::shared_ptr<const SavedCache> cache_;
};

}  // namespace

void validate_sizes(Arrays arrays, const FileOptions& options) {
  Reader(std::move(arrays), options, {}).read_sizes_and_options();
}

ProblemFile read_problem(Arrays arrays, const FileOptions& options,
                         std::vector<std::string> ignored) {
  return Reader(std::move(arrays), options, std::move(ignored)).read();
}

}  // namespace attncheck
