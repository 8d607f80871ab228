// Draws cases that combine conditions in ways that no earlier case did. The `paths` family is its
// first cases, and a search goes on from there.
#pragma once

#include "cases/conditions.hpp"
#include "cases/factors.hpp"
#include "cases/random.hpp"

namespace attncheck {

/// The pairs and triples of conditions that cases have met, in each pass.
class Triples {
 public:
  /// Only conditions that are crossed at least as hard as `least` are counted in triples. With
  /// `main`, nothing but their triples counts.
  explicit Triples(Crossing least);

  /// What a case would add. A pair, or a triple of main conditions, counts as many other triples.
  [[nodiscard]] double gain(const Case& c, bool backward) const;
  void add(const Case& c, bool backward);

 private:
  template <class Visit>
  void for_each_set(const Case& c, bool backward, const Visit& visit) const;

  double worth_of_others_;  // than main triples
  Conditions counted_;
  Conditions main_;
  /// For each pass and each two conditions, the later ones that were met with them. A condition
  /// with itself stands for a pair.
  std::vector<Conditions> thirds_;
};

class CaseFinder {
 public:
  /// The subject must outlive it. The cases depend on nothing but these and the calls below.
  CaseFinder(const Capabilities& subject, std::string family, Crossing least, std::uint64_t seed);

  /// Says that a case has been tried already.
  void note(const Case& c);

  /// A new case, which is then noted. Gives nothing if no case was found that adds a triple.
  std::optional<Case> next();

  /// The next case, or in turn with those any case at any length. It is then noted.
  Case further();

  /// A case that differs from this one in a few factors, and is then noted.
  Case near(const Case& c);

  /// Any case that the subject takes and that is affordable. It is not noted.
  Case draw();

 private:
  const Edit& draw_level(const Factor& factor);
  [[nodiscard]] std::optional<Case> change(const Case& c, const Edit& edit) const;
  std::optional<Case> change_a_factor(const Case& c);
  [[nodiscard]] bool has_backward(const Case& c) const;

  const Capabilities& subject_;
  std::string family_;
  std::vector<Factor> factors_;
  std::size_t first_size_;  // the factors from this one on are the sizes
  Triples triples_;
  Random random_;
};

/// The `paths` family, which fills the gaps that the suite so far leaves.
std::vector<Case> cases_for_paths(const std::vector<Case>& suite, const Capabilities& subject);

}  // namespace attncheck
