#ifndef PARTITA_SERVER_RUNTIME_CALL_PRINTER_H_
#define PARTITA_SERVER_RUNTIME_CALL_PRINTER_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/framework/services.h"

namespace partita {

// Holds back what a call prints, so that an attempt which starts again prints nothing. A long call
// is shown as it goes, and after starting again leaves out as many lines as have been shown.
class CallPrinter final : public Printer {
 public:
  using Sink = std::function<void(std::string_view)>;

  // Longer text is cut, and ends in "...".
  static constexpr size_t kMaxBytes = 2000;

  // The sink must outlive it.
  explicit CallPrinter(const Sink& sink) : sink_(sink) {}
  ~CallPrinter() override { Flush(); }

  void Print(std::string_view text) override;
  // Forgets what it holds.
  void Rewind();

 private:
  void Flush();

  const Sink& sink_;
  std::vector<std::string> held_;
  std::chrono::steady_clock::time_point first_print_;
  // Of this attempt, and of all.
  int64_t printed_ = 0;
  int64_t shown_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_CALL_PRINTER_H_
