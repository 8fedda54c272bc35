// The daemon's operator new and delete: mimalloc's, behind the heap guard. The standard library
// defines the forms for arrays, and those that do not throw, in terms of these.

#include <new>

#include "mimalloc.h"
#include "tensor/heap_guard.h"

void* operator new(size_t bytes) {
  partita::HeapGuard::NoteAllocation(bytes);
  void* memory = mi_malloc(bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

void* operator new(size_t bytes, std::align_val_t alignment) {
  partita::HeapGuard::NoteAllocation(bytes);
  void* memory = mi_malloc_aligned(bytes, static_cast<size_t>(alignment));
  return memory != nullptr ? memory : throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { mi_free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { mi_free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { mi_free(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  mi_free(memory);
}
