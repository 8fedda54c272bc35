#ifndef PARTITA_FORMATS_IO_DESCRIPTOR_H_
#define PARTITA_FORMATS_IO_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace partita {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (valid()) close(number_);
  }

  bool valid() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_DESCRIPTOR_H_
