#ifndef PARTITA_SERVER_API_SERVING_JSON_ARRAY_H_
#define PARTITA_SERVER_API_SERVING_JSON_ARRAY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "server/api/serving/json/cursor.h"
#include "tensor/tensor.h"

namespace partita {

// Collects the elements of a tensor from nested JSON lists.
class JsonArray {
 public:
  static absl::StatusOr<JsonArray> Create(DType dtype, Allocator& allocator);

  // Reads one value, which must have the shape of those before it. A number that the dtype cannot
  // hold is refused, except that floats are rounded.
  absl::Status Append(JsonCursor& json);
  int64_t rows() const { return rows_; }

  // With `stacks`, the values become the tensor's rows. Otherwise there must be exactly one value.
  absl::StatusOr<Tensor> TakeTensor(bool stacks);

 private:
  JsonArray(Tensor element, Allocator& allocator)
      : element_(std::move(element)), allocator_(&allocator) {}

  absl::Status Read(JsonCursor& json, size_t level);
  absl::Status ReadElement(JsonCursor& json);
  bool Store(const JsonCursor::Number& number);
  template <typename T>
  void Push(T value);
  template <typename T>
  bool PushInteger(const JsonCursor::Number& number);
  // Grows the buffer if need be, and returns where the next element goes.
  char* Room(size_t width);
  absl::Status Ragged(size_t level, std::string_view detail) const;

  // A scalar of the dtype, through which numbers are converted.
  Tensor element_;
  Allocator* allocator_;
  int64_t rows_ = 0;
  int64_t count_ = 0;
  Dims row_shape_;
  std::vector<char> bytes_;
  std::vector<std::string> texts_;

  // The state of the value that is being read. Its first element, or first empty list, settles the
  // rank. A size is -1 until a list of that level has closed.
  Dims sizes_;
  Dims indices_;
  bool has_rank_ = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVING_JSON_ARRAY_H_
