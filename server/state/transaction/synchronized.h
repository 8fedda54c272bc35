#ifndef PARTITA_SERVER_STATE_TRANSACTION_SYNCHRONIZED_H_
#define PARTITA_SERVER_STATE_TRANSACTION_SYNCHRONIZED_H_

#include <mutex>
#include <utility>

namespace partita {

// A value that can be reached only through its mutex.
template <typename T>
class Synchronized {
 public:
  // A lock that points at the value. The value must not be used while it is unlocked.
  class Locked : public std::unique_lock<std::mutex> {
   public:
    Locked(std::mutex& mutex, T& value) : unique_lock(mutex), value_(&value) {}

    T* operator->() const { return value_; }
    T& operator*() const { return *value_; }

   private:
    T* value_;
  };

  template <typename... Args>
  explicit Synchronized(Args&&... args) : value_(std::forward<Args>(args)...) {}

  Locked Lock() { return {mutex_, value_}; }

 private:
  std::mutex mutex_;
  T value_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_SYNCHRONIZED_H_
