#include "server/state/storage/sqlite/sqlite_vfs.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <cerrno>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "formats/io/descriptor.h"

namespace partita::sqlite {
namespace {

constexpr size_t kBufferBytes = size_t{512} << 10;

sqlite3_vfs& Base() {
  static sqlite3_vfs* const base = sqlite3_vfs_find(nullptr);
  return *base;
}

// Buffers the writes to one write-ahead log. It is placed in memory after the base VFS's file
// object, and replaces that object's methods.
class BufferedLog {
 public:
  static size_t Offset() {
    return (Base().szOsFile + alignof(BufferedLog) - 1) / alignof(BufferedLog) *
           alignof(BufferedLog);
  }

  static int Open(sqlite3_vfs* /*vfs*/, const char* path, sqlite3_file* file, int flags,
                  int* out_flags) {
    const int result = Base().xOpen(&Base(), path, file, flags, out_flags);
    if (result != SQLITE_OK || (flags & SQLITE_OPEN_WAL) == 0) return result;
    // SQLite keeps its descriptor to itself. It locks no log, so closing this one drops no lock.
    Descriptor descriptor(open(path, O_WRONLY | O_CLOEXEC));
    if (descriptor.valid())
      file->pMethods = &std::construct_at(Of(file), *file->pMethods, std::move(descriptor))->own_;
    return SQLITE_OK;
  }

  BufferedLog(const sqlite3_io_methods& base, Descriptor descriptor)
      : base_(base), own_(base), descriptor_(std::move(descriptor)) {
    own_.xWrite = Write;
    own_.xClose = Close;
    own_.xRead = AfterFlush<&sqlite3_io_methods::xRead>;
    own_.xSync = Sync;
    own_.xTruncate = AfterFlush<&sqlite3_io_methods::xTruncate>;
    own_.xFileSize = AfterFlush<&sqlite3_io_methods::xFileSize>;
  }

 private:
  static BufferedLog* Of(sqlite3_file* file) {
    return reinterpret_cast<BufferedLog*>(reinterpret_cast<std::byte*>(file) + Offset());
  }

  template <auto Method, typename... Args>
  static int AfterFlush(sqlite3_file* file, Args... args) {
    const int result = Of(file)->Flush();
    return result == SQLITE_OK ? (Of(file)->base_.*Method)(file, args...) : result;
  }

  static int Write(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
    return Of(file)->Append({static_cast<const char*>(bytes), static_cast<size_t>(size)}, offset);
  }

  // SQLite may be built to use fsync, which also waits for the file's times to be stored. The first
  // sync is left to it, since that covers the folder too.
  static int Sync(sqlite3_file* file, int flags) {
    BufferedLog& log = *Of(file);
    if (const int result = log.Flush(); result != SQLITE_OK) return result;
    if (log.has_synced_)
      return fdatasync(log.descriptor_.get()) == 0 ? SQLITE_OK : SQLITE_IOERR_FSYNC;
    const int result = log.base_.xSync(file, flags);
    log.has_synced_ = result == SQLITE_OK;
    return result;
  }

  // What is still buffered belongs to no commit.
  static int Close(sqlite3_file* file) {
    file->pMethods = &Of(file)->base_;
    std::destroy_at(Of(file));
    return file->pMethods->xClose(file);
  }

  int Append(std::string_view bytes, off_t offset) {
    const bool is_next = offset == offset_ + static_cast<off_t>(size_);
    if (!is_next || size_ + bytes.size() > kBufferBytes) {
      if (const int result = Flush(); result != SQLITE_OK) return result;
      // The last page of memory is left out, since the next write changes it.
      constexpr off_t kPageBytes = 4096;
      const off_t length = offset / kPageBytes * kPageBytes - offset_;
      if (is_next && length > 0)
        sync_file_range(descriptor_.get(), offset_, length, SYNC_FILE_RANGE_WRITE);
    }
    if (size_ == 0) offset_ = offset;
    size_ += bytes.copy(buffer_.get() + size_, bytes.size());
    return SQLITE_OK;
  }

  // After a failure the bytes are dropped, as is the transaction that they belong to.
  int Flush() {
    const size_t size = std::exchange(size_, 0);
    for (size_t done = 0; done < size;) {
      const ssize_t count = pwrite(descriptor_.get(), buffer_.get() + done, size - done,
                                   offset_ + static_cast<off_t>(done));
      if (count > 0) {
        done += count;
      } else if (count == 0 || errno != EINTR) {
        return count == 0 || errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
      }
    }
    return SQLITE_OK;
  }

  const sqlite3_io_methods& base_;
  sqlite3_io_methods own_;
  const Descriptor descriptor_;
  // SQLite writes at most a page at once, which is at most 64 KiB.
  const std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(kBufferBytes);
  size_t size_ = 0;
  // Where in the file the buffer starts.
  off_t offset_ = 0;
  bool has_synced_ = false;
};

}  // namespace

const char* BufferedLogVfs() {
  static const char* const name = [] {
    static sqlite3_vfs vfs = Base();
    vfs.zName = "partita";
    vfs.szOsFile = static_cast<int>(BufferedLog::Offset() + sizeof(BufferedLog));
    vfs.xOpen = BufferedLog::Open;
    sqlite3_vfs_register(&vfs, /*makeDflt=*/0);
    return vfs.zName;
  }();
  return name;
}

}  // namespace partita::sqlite
