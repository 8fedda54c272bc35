#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_DISJOINT_SETS_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_DISJOINT_SETS_H_

#include <numeric>
#include <vector>

namespace partita {

// Union-find over the integers from 0 to count - 1.
class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int Find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void Join(int a, int b) { parents_[Find(a)] = Find(b); }

 private:
  std::vector<int> parents_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_DISJOINT_SETS_H_
