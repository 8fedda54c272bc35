#include "server/state/storage/postgres/postgres_primary.h"

namespace partita::postgres {

size_t Primary::first_host() const {
  const std::lock_guard lock(mutex_);
  return is_doubted_ ? host_ + 1 : host_;
}

void Primary::StartGeneration() {
  ++generation_;
  spares_ = {};
  spare_count_ = 0;
}

int64_t Primary::NoteFound(size_t host, int64_t start_time) {
  const std::lock_guard lock(mutex_);
  if (host != host_ || start_time != start_time_) StartGeneration();
  host_ = host;
  start_time_ = start_time;
  is_doubted_ = false;
  return generation_;
}

void Primary::NoteLost(int64_t generation) {
  const std::lock_guard lock(mutex_);
  if (generation != generation_) return;
  StartGeneration();
  is_doubted_ = true;
}

void Primary::KeepSpare(Spare spare) {
  const std::lock_guard lock(mutex_);
  if (spare.generation == generation_ && spare_count_ < spares_.size())
    spares_[spare_count_++] = std::move(spare);
}

Primary::Spare Primary::TakeSpare() {
  const std::lock_guard lock(mutex_);
  return spare_count_ > 0 ? std::move(spares_[--spare_count_]) : Spare();
}

}  // namespace partita::postgres
