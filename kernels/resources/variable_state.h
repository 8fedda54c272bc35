#ifndef PARTITA_KERNELS_RESOURCES_VARIABLE_STATE_H_
#define PARTITA_KERNELS_RESOURCES_VARIABLE_STATE_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "kernels/framework/resource_state.h"
#include "kernels/resources/row_history.h"
#include "tensor/device_memory.h"

namespace partita {

// A variable's committed value: either a whole tensor, or one version in the RowHistory of a tensor
// that is updated by rows.
class VariableState final : public ResourceState {
 public:
  static constexpr ResourceKind kKind{.name = "variable"};

  explicit VariableState(Tensor value) : value_(std::move(value)) {}
  VariableState(Tensor description, std::shared_ptr<RowHistory> history, uint64_t version);
  VariableState(const VariableState&) = delete;
  VariableState& operator=(const VariableState&) = delete;
  ~VariableState() override;

  const ResourceKind& kind() const override { return kKind; }
  bool MayHoldHandles() const override { return CanHoldHandles(dtype()); }
  void Trace(ReferenceTracer& tracer) const override { value_.Trace(tracer); }
  int64_t QuotaBytes() const override;

  DType dtype() const { return value_.dtype(); }
  const Shape& shape() const { return value_.shape(); }
  // Identifies this state among all that the process has made, for caches of what is computed from
  // it. Never zero.
  uint64_t serial() const { return serial_; }
  bool is_on_host() const { return value_.device_memory() == nullptr; }
  bool IsOn(const DeviceStream& stream) const;

  // Returns the value in host memory. If that takes a copy, the copy is not cached.
  absl::StatusOr<Tensor> Read(Allocator& allocator) const;
  // These two cache what they copy from one memory to another, for the next reader.
  absl::StatusOr<Tensor> ReadOnHost(Allocator& allocator) const;
  absl::StatusOr<Tensor> ReadOn(DeviceStream& stream, Allocator& allocator) const;
  // This and the next two need is_on_host().
  void ReadRows(std::span<const int64_t> rows, Tensor& values) const;

  // Whether the holder of the exclusive lock may call Patched, which returns the next version.
  bool CanPatch() const { return history_ == nullptr || history_->CanExtend(version_); }
  std::shared_ptr<const VariableState> Patched(std::shared_ptr<const RowPatch> patch) const;

 private:
  static constexpr int64_t kUnmeasured = -1;

  static uint64_t NextSerial();
  // Returns the quota bytes of the patched state, at the cost of the patch's rows alone. They are
  // unmeasured if this state's are.
  int64_t QuotaBytesAfter(const RowPatch& patch) const;

  const uint64_t serial_ = NextSerial();
  // With a history, this has only the dtype and the shape.
  Tensor value_;
  std::shared_ptr<RowHistory> history_;
  uint64_t version_ = 0;
  // A cache, which plain dtypes do not need.
  mutable std::atomic<int64_t> quota_bytes_ = kUnmeasured;
  mutable std::mutex copies_mutex_;
  // Copies of the value in other memories than its own.
  mutable std::vector<Tensor> copies_;
};

// A variable's uncommitted value: a whole new tensor, or a patch of rows over the committed state.
class VariableDraft final : public ResourceDraft {
 public:
  explicit VariableDraft(Tensor value) { Assign(std::move(value)); }
  explicit VariableDraft(std::shared_ptr<const VariableState> committed);

  const ResourceKind& kind() const override { return VariableState::kKind; }
  Sealed Seal() override;

  const Tensor& description() const { return description_; }
  bool IsOn(const DeviceStream& stream) const { return stream.Holds(whole_); }
  // Returns the value in whichever memory it is in.
  absl::StatusOr<Tensor> Read(Allocator& allocator);
  // Must precede Take, ReadRows and WriteRows.
  absl::Status MoveToHost(Allocator& allocator);
  // Like Read, but gives up the value, so only Assign may be called next.
  absl::StatusOr<Tensor> Take(Allocator& allocator);
  void Assign(Tensor value);
  void ReadRows(std::span<const int64_t> rows, Tensor& values) const;
  absl::Status WriteRows(std::span<const int64_t> rows, const Tensor& values, Allocator& allocator);

 private:
  Tensor description_;
  // Both are null once the whole value has been replaced.
  std::shared_ptr<const VariableState> committed_;
  std::shared_ptr<RowPatch> patch_;
  // The whole value. While there is a patch, this is only a cache, and may be absent.
  Tensor whole_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_RESOURCES_VARIABLE_STATE_H_
