#ifndef PARTITA_TENSOR_REFERENCE_TRACER_H_
#define PARTITA_TENSOR_REFERENCE_TRACER_H_

#include <cstdint>
#include <memory>
#include <type_traits>

namespace partita {

// A visitor of the counted references that an object holds, through which the cycle collector finds
// cycles. If an object omits a reference, its target is never collected. If it reports one that it
// does not hold, the target is freed too early.
class ReferenceTracer {
 public:
  struct Reference {
    // Identifies the target. It is the same for all references to one object.
    const void* target = nullptr;
    // The argument of the two functions below. It points into the object that holds the reference.
    const void* holder = nullptr;
    // Returns the target's current reference count, read with acquire ordering.
    int64_t (*count)(const void* holder) = nullptr;
    // Reports the target's own references to the tracer.
    void (*trace)(const void* holder, ReferenceTracer& tracer) = nullptr;
  };

  virtual ~ReferenceTracer() = default;

  virtual void Add(const Reference& reference) = 0;

  // Reports a shared_ptr. The target's own references come from its method `Trace`, if it has one.
  template <typename T>
  void AddShared(const std::shared_ptr<T>& pointer) {
    using Pointer = std::shared_ptr<T>;
    if (pointer == nullptr) return;
    const void* target = pointer.get();
    if constexpr (std::is_polymorphic_v<T>) target = dynamic_cast<const void*>(pointer.get());
    // use_count is a relaxed load. Dropping the copy orders it before later ones.
    const auto count = [](const void* holder) -> int64_t {
      return Pointer(*static_cast<const Pointer*>(holder)).use_count() - 1;
    };
    const auto trace = []([[maybe_unused]] const void* holder,
                          [[maybe_unused]] ReferenceTracer& tracer) {
      if constexpr (requires(const T& object) { object.Trace(tracer); })
        (*static_cast<const Pointer*>(holder))->Trace(tracer);
    };
    Add({.target = target, .holder = &pointer, .count = count, .trace = trace});
  }
};

}  // namespace partita

#endif  // PARTITA_TENSOR_REFERENCE_TRACER_H_
