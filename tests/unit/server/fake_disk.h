#ifndef PARTITA_TESTS_UNIT_SERVER_FAKE_DISK_H_
#define PARTITA_TESTS_UNIT_SERVER_FAKE_DISK_H_

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>

#include "server/state/storage/storage.h"
#include "tensor/errors.h"

namespace partita::testing {

// What outlives a daemon: a disk that can fail, stall and lose power. Thread-safe.
class FakeDisk {
 public:
  using Content = std::map<std::pair<RecordKey, int64_t>, Part>;

  static constexpr size_t kMaxKeyBytes = 100;

  explicit FakeDisk(uint32_t seed = 0) : random_(seed) {}

  // Storage on this disk. If the last write failed at its sync, it may turn out
  // to have reached the disk after all.
  std::unique_ptr<Storage> Mount() {
    const std::lock_guard lock(mutex_);
    if (unsynced_ && random_() % 2 == 0) synced_ = *unsynced_;
    unsynced_.reset();
    is_powered_ = true;
    return std::make_unique<Mounted>(*this, synced_);
  }

  // One write in so many fails, while writing or while syncing. Zero: none does.
  void FailOneIn(uint32_t writes) {
    Change([&] { fail_one_in_ = writes; });
  }
  // Nothing more reaches the disk until the next Mount.
  void CutPower() {
    Change([&] { is_powered_ = false; });
  }
  void Stall(bool stalled) {
    Change([&] { is_stalled_ = stalled; });
  }
  void AwaitStalledWrite() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_stalled_write_; });
  }

  int64_t writes() { return Locked(writes_); }
  int64_t bytes_written() { return Locked(bytes_written_); }
  // Only while nothing is mounted.
  Content& content() { return synced_; }

 private:
  class Mounted final : public Storage {
   public:
    Mounted(FakeDisk& disk, Content content) : disk_(disk), content_(std::move(content)) {}

    StorageLimits limits() const override {
      return {.max_key_bytes = kMaxKeyBytes, .scope = "on a fake disk"};
    }
    absl::StatusOr<std::vector<RecordKey>> List() override {
      std::vector<RecordKey> keys;
      for (const auto& [place, part] : content_) {
        if (keys.empty() || keys.back() != place.first) keys.push_back(place.first);
      }
      return keys;
    }
    absl::Status Get(const RecordKey& key, int64_t number, Part& part) override {
      const auto found = content_.find({key, number});
      if (found == content_.end()) return NotFound("part ", number, " is missing");
      part = found->second;
      return absl::OkStatus();
    }
    absl::Status Write(absl::FunctionRef<absl::Status()> changes) override {
      const Content before = content_;
      absl::Status status = changes();
      if (status.ok()) status = disk_.Sync(content_, std::exchange(bytes_, 0));
      if (!status.ok()) content_ = before;
      return status;
    }
    absl::Status Put(const RecordKey& key, int64_t number, std::string_view bytes,
                     uint32_t checksum) override {
      bytes_ += std::ssize(bytes);
      content_[{key, number}] = {.bytes = std::string(bytes), .checksum = checksum};
      return absl::OkStatus();
    }
    absl::Status Erase(const RecordKey& key, int64_t first) override {
      content_.erase(content_.lower_bound({key, first}), content_.upper_bound({key, INT64_MAX}));
      return absl::OkStatus();
    }
    absl::Status EraseAll(RecordKind kind, std::string_view container) override {
      std::erase_if(content_, [&](const auto& item) {
        return item.first.first.kind == kind && item.first.first.container == container;
      });
      return absl::OkStatus();
    }
    absl::Status Backup(const std::string& /*path*/,
                        absl::FunctionRef<absl::Status()> /*keep_going*/) override {
      return Unimplemented("a fake disk has no files");
    }

   private:
    FakeDisk& disk_;
    Content content_;
    int64_t bytes_ = 0;
  };

  absl::Status Sync(const Content& content, int64_t bytes) {
    std::unique_lock lock(mutex_);
    has_stalled_write_ = is_stalled_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return !is_stalled_; });
    has_stalled_write_ = false;
    if (!is_powered_) return absl::UnavailableError("no power");
    if (fail_one_in_ != 0 && random_() % fail_one_in_ == 0) {
      if (random_() % 2 == 0) return absl::UnavailableError("the disk is full");
      unsynced_ = content;
      return absl::UnavailableError("the sync failed");
    }
    synced_ = content;
    unsynced_.reset();
    ++writes_;
    bytes_written_ += bytes;
    return absl::OkStatus();
  }

  void Change(absl::FunctionRef<void()> change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }
  int64_t Locked(const int64_t& value) {
    const std::lock_guard lock(mutex_);
    return value;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::mt19937 random_;
  Content synced_;
  std::optional<Content> unsynced_;
  uint32_t fail_one_in_ = 0;
  bool is_powered_ = true;
  bool is_stalled_ = false;
  bool has_stalled_write_ = false;
  int64_t writes_ = 0;
  int64_t bytes_written_ = 0;
};

}  // namespace partita::testing

#endif  // PARTITA_TESTS_UNIT_SERVER_FAKE_DISK_H_
