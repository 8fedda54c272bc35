#include "server/runtime/call_printer.h"

namespace partita {
namespace {

constexpr size_t kMaxHeldLines = 100;
constexpr std::chrono::seconds kMaxHoldTime(1);

}  // namespace

void CallPrinter::Print(std::string_view text) {
  const auto now = std::chrono::steady_clock::now();
  if (printed_ == 0) first_print_ = now;
  if (++printed_ <= shown_) return;
  held_.emplace_back(text.substr(0, kMaxBytes)).append(text.size() > kMaxBytes ? "..." : "");
  if (held_.size() == kMaxHeldLines || now - first_print_ > kMaxHoldTime) Flush();
}

void CallPrinter::Rewind() {
  held_.clear();
  printed_ = 0;
}

void CallPrinter::Flush() {
  for (const std::string& line : held_) sink_(line);
  shown_ += std::ssize(held_);
  held_.clear();
}

}  // namespace partita
