#include "tensor/call_budget.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace partita {
namespace {

thread_local CallBudget* current = nullptr;

}  // namespace

CallBudget::CallBudget(size_t bytes) : limit_(bytes), outer_(std::exchange(current, this)) {}

CallBudget::~CallBudget() { current = outer_; }

size_t CallBudget::Left() {
  return current != nullptr ? current->limit_ - current->taken_
                            : std::numeric_limits<size_t>::max();
}

void CallBudget::Take(size_t bytes) {
  if (current != nullptr) current->taken_ += bytes;
}

void CallBudget::GiveBack(size_t bytes) {
  // A call may free what an earlier one allocated.
  if (current != nullptr) current->taken_ -= std::min(bytes, current->taken_);
}

}  // namespace partita
