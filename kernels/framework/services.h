// The interfaces through which kernels reach the server.

#ifndef PARTITA_KERNELS_FRAMEWORK_SERVICES_H_
#define PARTITA_KERNELS_FRAMEWORK_SERVICES_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tensor/tensor.h"

namespace partita {

// Declared in table.h.
class Table;
// Declared in device_memory.h.
class DeviceStream;

// A resource that kernels change in place, such as an iterator. It is anonymous, and never stored.
// A call changes a copy of its own, unless it made the object. Unlike a variable's, its changes
// stand if the program then fails, as in TensorFlow: a bad element can be skipped.
class ResourceObject {
 public:
  virtual ~ResourceObject() = default;

  virtual std::shared_ptr<ResourceObject> Copy() const = 0;
  // Shows the tensors and handles that it holds.
  virtual void Trace(ReferenceTracer& tracer) const = 0;
};

// A call's view of the resources. What it changes takes effect if the call
// succeeds. One thread at a time.
class ResourceAccess {
 public:
  virtual ~ResourceAccess() = default;

  // A handle to a new resource that lives as long as the handle's copies.
  virtual ResourceHandle NewAnonymous(std::string_view name) = 0;

  virtual absl::StatusOr<bool> Exists(const ResourceHandle& handle) = 0;
  virtual absl::Status Destroy(const ResourceHandle& handle) = 0;

  // The variable's dtype and shape, without its elements.
  virtual absl::StatusOr<Tensor> DescribeVariable(const ResourceHandle& handle) = 0;
  // In host memory, wherever it was assigned.
  virtual absl::StatusOr<Tensor> ReadVariable(const ResourceHandle& handle) = 0;
  // On the stream's device. A committed value is copied there only once.
  virtual absl::StatusOr<Tensor> ReadVariableOn(const ResourceHandle& handle,
                                                DeviceStream& stream) = 0;
  // Whether that would copy nothing.
  virtual absl::StatusOr<bool> IsVariableOn(const ResourceHandle& handle,
                                            const DeviceStream& stream) = 0;
  // Creates the variable if need be. Its shape may change, its dtype not. It stays in the
  // memory that the value is in.
  virtual absl::Status AssignVariable(const ResourceHandle& handle, Tensor value) = 0;
  // ReadVariable for a kernel that goes on to assign or to fail. The result is
  // unique, and so may be updated in place, if this call alone has seen it.
  virtual absl::StatusOr<Tensor> TakeVariable(const ResourceHandle& handle) = 0;

  // These cost only their rows, which are indices along the first axis and must
  // be in range. `values` holds one row for each, in the variable's dtype.
  virtual absl::Status ReadRows(const ResourceHandle& handle, std::span<const int64_t> rows,
                                Tensor& values) = 0;
  virtual absl::Status WriteRows(const ResourceHandle& handle, std::span<const int64_t> rows,
                                 const Tensor& values) = 0;

  // Null if the table does not exist. Both pointers are good until the kernel returns.
  virtual absl::StatusOr<const Table*> ReadTable(const ResourceHandle& handle) = 0;
  // If the table does not exist, it starts as `empty`.
  virtual absl::StatusOr<Table*> ChangeTable(const ResourceHandle& handle, const Table& empty) = 0;

  // The object lives as long as the handle's copies.
  virtual ResourceHandle NewObject(std::string_view name,
                                   std::shared_ptr<ResourceObject> object) = 0;
  // Both give null if the handle is not an object's.
  virtual absl::StatusOr<std::shared_ptr<const ResourceObject>> ReadObject(
      const ResourceHandle& handle) = 0;
  virtual absl::StatusOr<std::shared_ptr<ResourceObject>> ChangeObject(
      const ResourceHandle& handle) = 0;

  // `kind` is for the error, such as "a stack".
  template <typename T>
  absl::StatusOr<std::shared_ptr<T>> Change(const ResourceHandle& handle, std::string_view kind) {
    absl::StatusOr<std::shared_ptr<ResourceObject>> object = ChangeObject(handle);
    if (!object.ok()) return std::move(object).status();
    if (std::shared_ptr<T> typed = std::dynamic_pointer_cast<T>(*std::move(object))) return typed;
    return absl::InvalidArgumentError(std::string("the handle is not ").append(kind) + "'s");
  }
};

// Takes the tensors that a call sends to its client. One thread at a time.
class Outbox {
 public:
  virtual ~Outbox() = default;

  virtual absl::Status Send(std::string key, Tensor value) = 0;
};

// Takes the text that a call prints. One thread at a time.
class Printer {
 public:
  virtual ~Printer() = default;

  virtual void Print(std::string_view text) = 0;
};

// Declared in formats/io/file.h.
class FileAccess;

// How far a stateful random op has got. Thread-safe.
class RandomStream {
 public:
  RandomStream();

  // The seeds of an op that gives none.
  uint64_t seed() const { return seed_; }
  uint64_t seed2() const { return seed2_; }

  // Takes the next `count` blocks of 128 bits, and returns the first's number.
  uint64_t Reserve(uint64_t count) { return next_.fetch_add(count, std::memory_order_relaxed); }
  // Undoes that, unless later blocks have been taken since.
  bool GiveBack(uint64_t first, uint64_t count) {
    uint64_t end = first + count;
    return next_.compare_exchange_strong(end, first, std::memory_order_relaxed);
  }

 private:
  uint64_t seed_;
  uint64_t seed2_;
  std::atomic<uint64_t> next_ = 0;
};

// Decides where in their streams a call's seeded ops draw. One thread at a time.
class StreamPositions {
 public:
  virtual ~StreamPositions() = default;

  // As RandomStream::Reserve.
  virtual uint64_t Reserve(const std::shared_ptr<RandomStream>& stream, uint64_t count) = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_SERVICES_H_
