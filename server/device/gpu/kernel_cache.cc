#include "server/device/gpu/kernel_cache.h"

#include <fstream>
#include <iterator>
#include <optional>

#include "absl/crc/crc32c.h"
#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "kernels/gpu/source.h"
#include "tensor/errors.h"

namespace partita::gpu {
namespace {

namespace fs = std::filesystem;

// A file holds its whole key, the binary's checksum, and the binary.
constexpr size_t kChecksumDigits = 8;

uint32_t Checksum(std::string_view bytes) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
}

std::string ChecksumText(std::string_view bytes) {
  return absl::StrFormat("%08x", Checksum(bytes));
}

std::optional<std::string> ReadBinary(const fs::path& path, std::string_view key) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  const std::string contents(std::istreambuf_iterator<char>(file), {});
  std::string_view rest = contents;
  if (!absl::ConsumePrefix(&rest, key) || rest.size() < kChecksumDigits) return std::nullopt;
  const std::string_view binary = rest.substr(kChecksumDigits);
  return rest.starts_with(ChecksumText(binary)) ? std::optional<std::string>(binary) : std::nullopt;
}

void WriteBinary(const fs::path& path, std::string_view key, std::string_view binary) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const fs::path draft = absl::StrCat(path.string(), ".", absl::Uniform<uint64_t>(absl::BitGen()));
  std::ofstream file(draft, std::ios::binary);
  file << key << ChecksumText(binary) << binary;
  file.close();
  if (file) fs::rename(draft, path, ignored);
  fs::remove(draft, ignored);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const PreparedCall>> KernelCache::Load(const std::string& source) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto* prepared_call = loaded_.Find(source)) return *prepared_call;
  }
  ASSIGN_OR_RETURN(std::shared_ptr<const PreparedCall> prepared_call,
                   ReadOrCompile(absl::StrCat(DeviceLibrary(), source)));
  const std::lock_guard lock(mutex_);
  return loaded_.FindOrAdd(source) = std::move(prepared_call);
}

absl::StatusOr<std::shared_ptr<const PreparedCall>> KernelCache::ReadOrCompile(
    const std::string& program) {
  const std::string key = absl::StrCat(driver_.compiler(), "\n", program.size(), "\n", program);
  const fs::path path = folder_ / absl::StrCat(Checksum(key) % kMaxFiles);
  if (const auto stored = folder_.empty() ? std::nullopt : ReadBinary(path, key))
    return driver_.Load(*stored);
  ASSIGN_OR_RETURN(const std::string binary, driver_.Compile(program));
  if (!folder_.empty()) WriteBinary(path, key, binary);
  return driver_.Load(binary);
}

}  // namespace partita::gpu
