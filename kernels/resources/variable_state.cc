#include "kernels/resources/variable_state.h"

#include "kernels/resources/quota_bytes.h"
#include "tensor/errors.h"

namespace partita {
namespace {

absl::Status MakeUnique(Tensor& tensor, Allocator& allocator) {
  if (tensor.IsUnique()) return absl::OkStatus();
  ASSIGN_OR_RETURN(tensor, tensor.Clone(allocator));
  return absl::OkStatus();
}

}  // namespace

VariableState::VariableState(Tensor description, std::shared_ptr<RowHistory> history,
                             uint64_t version)
    : value_(std::move(description)), history_(std::move(history)), version_(version) {
  history_->Pin(version_);
}

uint64_t VariableState::NextSerial() {
  static std::atomic<uint64_t> next = 1;
  return next.fetch_add(1, std::memory_order_relaxed);
}

VariableState::~VariableState() {
  if (history_ != nullptr) history_->Unpin(version_);
}

absl::StatusOr<Tensor> VariableState::Read(Allocator& allocator) const {
  if (history_ == nullptr) return ToHost(value_, allocator);
  return history_->Read(version_, allocator);
}

int64_t VariableState::QuotaBytes() const {
  if (IsPlain(dtype())) return QuotaBytesOf(value_);
  if (quota_bytes_ == kUnmeasured) {
    const absl::StatusOr<Tensor> value = Read(HostAllocator::Default());
    if (!value.ok()) return static_cast<int64_t>(value_.byte_size());
    quota_bytes_ = QuotaBytesOf(*value);
  }
  return quota_bytes_;
}

int64_t VariableState::QuotaBytesAfter(const RowPatch& patch) const {
  const int64_t before = quota_bytes_;
  if (before == kUnmeasured || before == kMaxQuotaBytes) return kUnmeasured;
  if (patch.empty()) return before;
  const Tensor added = patch.Values();
  absl::StatusOr<Tensor> removed =
      Tensor::Allocate(HostAllocator::Default(), dtype(), added.shape());
  if (!removed.ok()) return kUnmeasured;
  ReadRows(patch.rows(), *removed);
  return std::min(before - QuotaBytesOf(*removed) + QuotaBytesOf(added), kMaxQuotaBytes);
}

bool VariableState::IsOn(const DeviceStream& stream) const {
  const std::lock_guard lock(copies_mutex_);
  const auto is_there = [&](const Tensor& tensor) { return stream.Holds(tensor); };
  return is_there(value_) || std::ranges::any_of(copies_, is_there);
}

absl::StatusOr<Tensor> VariableState::ReadOnHost(Allocator& allocator) const {
  if (is_on_host()) return Read(allocator);
  const std::lock_guard lock(copies_mutex_);
  const auto copy = std::ranges::find(copies_, nullptr, &Tensor::device_memory);
  if (copy != copies_.end()) return *copy;
  ASSIGN_OR_RETURN(Tensor host, Read(allocator));
  return copies_.emplace_back(std::move(host));
}

absl::StatusOr<Tensor> VariableState::ReadOn(DeviceStream& stream, Allocator& allocator) const {
  if (stream.Holds(value_)) return value_;
  const std::lock_guard lock(copies_mutex_);
  for (const Tensor& copy : copies_) {
    if (stream.Holds(copy)) return copy;
  }
  ASSIGN_OR_RETURN(const Tensor host, Read(allocator));
  ASSIGN_OR_RETURN(Tensor copy, stream.UploadShared(host));
  return copies_.emplace_back(std::move(copy));
}

void VariableState::ReadRows(std::span<const int64_t> rows, Tensor& values) const {
  if (history_ == nullptr) {
    GatherRows(value_, rows, values);
  } else {
    history_->ReadRows(version_, rows, values);
  }
}

std::shared_ptr<const VariableState> VariableState::Patched(
    std::shared_ptr<const RowPatch> patch) const {
  const int64_t quota_bytes = QuotaBytesAfter(*patch);
  // While this state lives, its copy of the tensor keeps a new history's base unchanged.
  std::shared_ptr<RowHistory> history =
      history_ != nullptr ? history_ : std::make_shared<RowHistory>(value_);
  const uint64_t version = history->Append(std::move(patch));
  auto patched = std::make_shared<const VariableState>(Tensor::MetadataOnly(dtype(), shape()),
                                                       std::move(history), version);
  patched->quota_bytes_ = quota_bytes;
  return patched;
}

VariableDraft::VariableDraft(std::shared_ptr<const VariableState> committed)
    : description_(Tensor::MetadataOnly(committed->dtype(), committed->shape())),
      committed_(std::move(committed)),
      patch_(std::make_shared<RowPatch>(description_.dtype(), description_.shape())) {}

ResourceDraft::Sealed VariableDraft::Seal() {
  if (patch_ == nullptr || (whole_.valid() && !committed_->CanPatch())) {
    return {.state = std::make_shared<const VariableState>(std::move(whole_)), .delta = patch_};
  }
  whole_.Reset();
  return {.state = committed_->Patched(patch_), .delta = patch_};
}

absl::StatusOr<Tensor> VariableDraft::Read(Allocator& allocator) {
  if (!whole_.valid()) {
    ASSIGN_OR_RETURN(Tensor whole, committed_->Read(allocator));
    RETURN_IF_ERROR(MakeUnique(whole, allocator));
    patch_->ApplyTo(whole);
    whole_ = std::move(whole);
  }
  return whole_;
}

absl::Status VariableDraft::MoveToHost(Allocator& allocator) {
  if (whole_.device_memory() == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(whole_, ToHost(whole_, allocator));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> VariableDraft::Take(Allocator& allocator) {
  ASSIGN_OR_RETURN(Tensor value, Read(allocator));
  whole_.Reset();
  return value;
}

void VariableDraft::Assign(Tensor value) {
  description_ = Tensor::MetadataOnly(value.dtype(), value.shape());
  committed_ = nullptr;
  patch_ = nullptr;
  whole_ = std::move(value);
}

void VariableDraft::ReadRows(std::span<const int64_t> rows, Tensor& values) const {
  if (whole_.valid()) {
    GatherRows(whole_, rows, values);
    return;
  }
  committed_->ReadRows(rows, values);
  const int64_t row_size = description_.shape().Product(1, description_.rank());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (const std::byte* patched = patch_->Find(rows[i])) {
      CopyElements(values.dtype(), patched,
                   values.mutable_data() + i * row_size * DTypeSize(values.dtype()), row_size);
    }
  }
}

absl::Status VariableDraft::WriteRows(std::span<const int64_t> rows, const Tensor& values,
                                      Allocator& allocator) {
  if (patch_ != nullptr) {
    // Seal cannot fail, so a copy that it will need is made now.
    if (patch_->empty() && !committed_->CanPatch()) RETURN_IF_ERROR(Read(allocator).status());
    RETURN_IF_ERROR(patch_->Write(rows, values, allocator));
  }
  if (!whole_.valid()) return absl::OkStatus();
  RETURN_IF_ERROR(MakeUnique(whole_, allocator));
  ScatterRows(values, rows, whole_);
  return absl::OkStatus();
}

}  // namespace partita
