#ifndef PARTITA_SERVER_RPC_JSON_ARRAY_H_
#define PARTITA_SERVER_RPC_JSON_ARRAY_H_

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/tensor/tensor.h"

namespace partita {

// Collects nested JSON lists as they are parsed, before it is known what dtype they are to have.
class JsonArray {
 public:
  enum class Kind : uint8_t { kInteger, kUnsigned, kReal, kBool, kText };

  // These return false if the lists are ragged, or if a whole value has been given already.
  bool Open();
  bool Close();
  bool Add(Kind kind, uint64_t bits) {
    if (rank_ < 0 && sizes_.size() == counts_.size()) rank_ = depth();
    if (rank_ != depth() || !Count()) return false;
    kinds_.push_back(kind);
    bits_.push_back(bits);
    return true;
  }
  bool AddText(std::string text) {
    texts_.push_back(std::move(text));
    return Add(Kind::kText, texts_.size() - 1);
  }

  int depth() const { return static_cast<int>(counts_.size()); }
  // Of the outermost list, while it is open.
  int64_t rows() const { return counts_.empty() ? 0 : counts_[0]; }
  // Such as "[3][0]": where the latest item is.
  std::string Place() const;

  // A number that the dtype cannot hold is refused, except that floats are rounded.
  absl::StatusOr<Tensor> TakeTensor(DType dtype, Allocator& allocator);

 private:
  bool Count() {
    if (counts_.empty()) return !std::exchange(has_started_, true);
    ++counts_.back();
    return true;
  }
  bool IsNumber(size_t i) const { return kinds_[i] != Kind::kBool && kinds_[i] != Kind::kText; }
  template <typename T>
  T NumberAs(size_t i) const;
  bool Store(size_t i, Tensor& tensor);
  std::string Describe(size_t i) const;

  bool has_started_ = false;
  // The items so far of each open list.
  Dims counts_;
  // -1 until a list of that depth has closed.
  Dims sizes_;
  // The depth of the values. -1 until there is one.
  int rank_ = -1;
  std::vector<Kind> kinds_;
  std::vector<uint64_t> bits_;
  std::vector<std::string> texts_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_JSON_ARRAY_H_
