// Transaction's methods on anonymous resources, and on the objects that kernels change in place.

#include <atomic>

#include "server/state/resources/object_state.h"
#include "server/state/transaction/transaction.h"

namespace partita {
namespace {

const std::shared_ptr<ResourceObject>& ObjectIn(const ResourceState& state) {
  return static_cast<const ObjectState&>(state).object;
}

uint64_t NewCreator() {
  static std::atomic<uint64_t> next = 1;
  return next.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

ResourceHandle Transaction::NewAnonymous(std::string_view name) {
  return {.name = std::string(name), .target = std::make_shared<Cell>("", std::string(name))};
}

// It gets no entry, so a loop may make any number of them, and a call that only reads may too.
ResourceHandle Transaction::NewObject(std::string_view name,
                                      std::shared_ptr<ResourceObject> object) {
  auto cell = std::make_shared<Cell>("", std::string(name));
  if (creator_ == 0) creator_ = NewCreator();
  cell->creator_ = creator_;
  cell->state_ = std::make_shared<const ObjectState>(std::move(object));
  NoteHolder(cell);
  return {.name = std::string(name), .target = std::move(cell)};
}

void Transaction::NoteHolder(const std::shared_ptr<Cell>& cell) {
  if (holders_.size() == holders_.capacity()) {
    std::erase_if(holders_, [](const std::weak_ptr<Cell>& holder) { return holder.expired(); });
    holders_.reserve(2 * holders_.size());
  }
  holders_.push_back(cell);
}

absl::StatusOr<std::shared_ptr<ResourceObject>> Transaction::FindObject(
    const ResourceHandle& handle, bool writes) {
  const auto* cell = dynamic_cast<const Cell*>(handle.target.get());
  if (cell == nullptr || cell->creator_ == 0) return nullptr;
  if (cell->creator_ == creator_ && !entries_.contains(cell)) return ObjectIn(*cell->state_);
  ASSIGN_OR_RETURN(Entry * entry, TouchExisting(handle, writes, ObjectState::kKind));
  if (writes && entry->draft == nullptr) {
    entry->draft = std::make_unique<ObjectDraft>(static_cast<const ObjectState&>(*entry->state));
    entry->changed = true;
  }
  if (entry->draft == nullptr) return ObjectIn(*entry->state);
  return static_cast<const ObjectDraft&>(*entry->draft).object;
}

absl::StatusOr<std::shared_ptr<const ResourceObject>> Transaction::ReadObject(
    const ResourceHandle& handle) {
  return FindObject(handle, /*writes=*/false);
}

absl::StatusOr<std::shared_ptr<ResourceObject>> Transaction::ChangeObject(
    const ResourceHandle& handle) {
  return FindObject(handle, /*writes=*/true);
}

void Transaction::KeepOnlyObjectChanges() {
  for (auto& [key, entry] : entries_) {
    if (entry.kind() == ObjectState::kKind) continue;
    entry.draft = nullptr;
    entry.changed = false;
  }
}

}  // namespace partita
