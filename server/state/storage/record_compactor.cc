#include "server/state/storage/record_compactor.h"

#include <algorithm>

#include "tensor/errors.h"

namespace partita {

absl::StatusOr<bool> RecordCompactor::Step(Storage& storage, const RecordKey& key, uint64_t budget,
                                           Filter keep, RecordHead& head) {
  // Reading starts within the record, so its size is only an upper bound on what remains.
  RecordReader in(storage, key, head.bytes);
  in.number_ = read_ - 1;
  RETURN_IF_ERROR(in.NextPart());
  std::string kept = in.part_.bytes.substr(0, kept_bytes_);
  in.position_ = kept.size();
  in.copy_ = &kept;
  const auto unread = [&] { return std::string_view(in.part_.bytes).substr(in.position_); };
  const auto is_at_end = [&] { return unread().empty() && in.number_ == head.parts; };
  uint64_t moved = 0;
  uint64_t dropped = 0;
  while (!is_at_end() && moved + dropped + (in.number_ - read_) * kWeightOfPart < budget) {
    const size_t before = kept.size();
    if (unread().empty()) {
      RETURN_IF_ERROR(in.NextPart());
    } else if (in.number_ > last_filtered_) {
      kept += unread();
      in.position_ = in.part_.bytes.size();
    } else {
      ASSIGN_OR_RETURN(const bool is_kept, keep(in));
      if (!is_kept) {
        dropped += kept.size() - before;
        kept.resize(before);
      }
    }
    moved += kept.size() - before;
  }
  RETURN_IF_ERROR(Store(storage, key, kept, unread(), in.number_));
  head.bytes -= dropped;
  if (!is_at_end()) return false;
  head.parts = write_ - 1;
  RETURN_IF_ERROR(storage.Erase(key, static_cast<int64_t>(write_)));
  return true;
}

absl::Status RecordCompactor::Store(Storage& storage, const RecordKey& key, std::string_view kept,
                                    std::string_view unread, uint64_t last) {
  const uint64_t next = unread.empty() ? last + 1 : last;
  for (; !kept.empty() && write_ < next; ++write_) {
    const std::string_view piece = kept.substr(0, kPartBytes);
    RETURN_IF_ERROR(WritePart(storage, key, write_, piece));
    kept.remove_prefix(piece.size());
  }
  for (read_ = std::max(read_, write_); read_ < next; ++read_)
    RETURN_IF_ERROR(WritePart(storage, key, read_, ""));
  // Whatever is left of `kept` came from the last part, and so fits there.
  kept_bytes_ = kept.size();
  if (unread.empty()) return absl::OkStatus();
  return WritePart(storage, key, last, absl::StrCat(kept, unread));
}

}  // namespace partita
