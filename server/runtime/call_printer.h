#ifndef PARTITA_SERVER_RUNTIME_CALL_PRINTER_H_
#define PARTITA_SERVER_RUNTIME_CALL_PRINTER_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/framework/call_output.h"

namespace partita {

// Buffers what a call prints, so that an attempt which is restarted prints nothing. The output of a
// long call is flushed as it goes. If such a call restarts, it skips as many lines as have already
// been shown.
class CallPrinter final : public Printer {
 public:
  using Sink = std::function<void(std::string_view)>;

  // Longer text is cut, and ends in "...".
  static constexpr size_t kMaxBytes = 2000;

  // The sink must outlive the printer.
  explicit CallPrinter(const Sink& sink) : sink_(sink) {}
  ~CallPrinter() override { Flush(); }

  void Print(std::string_view text) override;
  // Discards the buffered lines before a restart.
  void Rewind();

 private:
  void Flush();

  const Sink& sink_;
  std::vector<std::string> held_;
  std::chrono::steady_clock::time_point first_print_;
  // The lines that this attempt has printed, and those that all attempts have shown.
  int64_t printed_ = 0;
  int64_t shown_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_CALL_PRINTER_H_
