#include "server/device/gpu/command_queue.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "tensor/errors.h"

namespace partita::gpu {
namespace {

// Replaying a recording costs about as much as a few launches, and capturing one costs much more.
constexpr size_t kLeastRecordedCommands = 4;
constexpr int kSightingsToRecord = 3;

}  // namespace

absl::StatusOr<std::unique_ptr<CommandQueue>> CommandQueue::Create(Driver& driver,
                                                                   std::atomic<int64_t>& replays) {
  auto queue = std::make_unique<CommandQueue>();
  queue->replays_ = &replays;
  ASSIGN_OR_RETURN(queue->stream_, driver.NewStream());
  for (std::unique_ptr<Event>& event : queue->progress_) {
    ASSIGN_OR_RETURN(event, driver.NewEvent());
  }
  return queue;
}

const Recording* CommandQueue::FindRecording() {
  if (pending_.size() < kLeastRecordedCommands) return nullptr;
  const auto known = std::ranges::find(history_, pending_, &Seen::commands);
  if (known == history_.end()) {
    history_.push_front({.commands = pending_});
  } else {
    history_.splice(history_.begin(), history_, known);
  }
  Seen& seen = history_.front();
  // If a library call cannot be captured, the list goes on being launched command by command.
  if (seen.count < kSightingsToRecord) {
    ++seen.count;
    if (seen.count == kSightingsToRecord)
      seen.recording = stream_->Capture(pending_).value_or(nullptr);
  }
  return seen.recording.get();
}

absl::Status CommandQueue::Submit() {
  if (pending_.empty()) return absl::OkStatus();
  const absl::Cleanup clear = [&] { Discard(); };
  Event& progress = *progress_[submissions_++ % progress_.size()];
  RETURN_IF_ERROR(progress.Synchronize());
  if (const Recording* recording = FindRecording()) {
    RETURN_IF_ERROR(stream_->Replay(*recording));
    ++*replays_;
  } else {
    for (const Command& command : pending_) RETURN_IF_ERROR(stream_->Run(command));
  }
  return stream_->Record(progress);
}

void CommandQueue::Trim() {
  while (history_.size() > kMaxLists) history_.pop_back();
}

}  // namespace partita::gpu
