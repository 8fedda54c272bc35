#ifndef PARTITA_FORMATS_IO_PROGRAM_FOLDER_H_
#define PARTITA_FORMATS_IO_PROGRAM_FOLDER_H_

#include <filesystem>
#include <system_error>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace partita {

// Returns the folder of the running executable, from which the rest of an installation is found.
inline absl::StatusOr<std::filesystem::path> ProgramFolder() {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot find this program's folder");
  return program.parent_path();
}

}  // namespace partita

#endif  // PARTITA_FORMATS_IO_PROGRAM_FOLDER_H_
